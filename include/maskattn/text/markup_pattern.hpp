// The regular expression for tags, placeholders, addresses and paths.
#pragma once

#include <algorithm>
#include <string_view>

namespace maskattn::detail {

/// Group 1 is a block's tag, and group 2 any other markup. Every repeat is bounded, or starts only where its run does
/// and gives nothing back, so a search takes linear time.
inline constexpr const char* markup_pattern = R"re((?x)
    (?i: < (?: code|kbd|samp|var ) [^<>]{0,200}+ > [^<]{0,2000}+ </ (?: code|kbd|samp|var ) > )
  | ( (?i: < (?: pre|script|style ) [^<>]{0,200}+ > .{0,2000}? </ (?: pre|script|style ) > )
    | </? (?i: p|div|br|hr|li|[ou]l|d[ltd]|t[dhr]|table|h[1-6]|title|blockquote|seg|button|option|details )
        (?: \s [^<>]{0,2000}+ )? /?> )
  | ( </? [A-Za-z0-9] [\w:.-]{0,64}+
        (?: \s (?: (?= [^<>=]{0,200}+ = | \s{0,4} /> ) [^<>]{0,2000}+ | [a-z-]{1,20}+ ) )? /?>
    | <[!?] [^<>]{1,2000}+ >
    | !? \[ (?= [^\[\]]{0,200}+ \]\( ) | \]\( [^\s()]{1,2000}+ \) | \*\*          # Markdown's links and bold
    | \[ [0-9]{1,3} \]                                                            # footnotes
    | \x1B \[ [0-9;]{0,40}+ [A-Za-z] )                                            # a terminal's colours
  | \{\{ [^\{\}]{0,200}+ \}\} | \{% [^\{\}]{0,200}+ \}                            # templates
  | \{ \w{1,40}+ , \s? (?: plural|select )
      (?: [^\{\}]{1,200}+ | \{ (?: [^\{\}]{1,200}+ | \{ \w{0,40}+ \} ){0,9}+ \} ){1,40}+ \}
  | [\$\#%]? \{ [^\{\}\s]{0,100}+ (?: \s [\w,]{1,20}+ ){0,2} \}
  | (?<![0-9]) % (?: [A-Z_]{2,40}+ % | (?: [0-9]\$ | \(\w{1,40}+\) )? [-+0\#]? [0-9]{0,3} (?: \.[0-9]{1,2} )? l{0,2}
                   [sdifuxgc@] (?![a-z]) | [1-9] (?![0-9]) )                      # printf, and its like
  | (?<![A-Za-z0-9@]) [\$@] [A-Za-z_] [A-Za-z0-9_]{0,64}+ (?!@)
  | & (?! apos; | quot; ) \#? [A-Za-z0-9]{1,10}+ ;                                # entities, but not Moses's quotes
  | (?<!`) ` [^`\s] [^`]{0,200}+ `
  | (?<![A-Za-z0-9_.+/\\-]) (?:
      (?: [A-Za-z][A-Za-z0-9+.-]{1,20}+ :// | www\. | mailto:                     # addresses
        | (?: [A-Za-z0-9-]{1,64}+ \. ){1,8}+ [a-z]{2,12}+ [/?] )
        [^\s<>"\p{Han}\p{Hiragana}\p{Katakana}\u3000-\u303F\uFF00-\uFFEF]++
    | [A-Za-z0-9_.+-]{1,64}+ @ [A-Za-z0-9-]{1,64}+ \. [A-Za-z0-9.-]{2,200}+
    | (?: [A-Za-z]: | \\ ) \\ (?: [^\\\s<>"|]{1,64}+ (?: \x20 [A-Z(] [^\\\s<>"|:]{0,64}+ ){0,3} \\ ){0,64}+
        [^\s<>"|]*+                                                               # paths of Windows
    | (?<!\w) (?: ~ | \.{1,2} )? / [A-Za-z_.~] [\w.~/-]++                         # paths of Unix
    | (?: [A-Za-z0-9_.-]{1,64}+ [/\\] ){0,64}+ (?: [A-Za-z0-9_-]{2,64}+ \. ){1,8}?
        [a-z]{2,4}+ (?! \w | \.\w ) )                                             # files and hosts
  | \\ [nrt] (?![a-z])
)re";

/// Whether the pattern could match, which in most sentences it cannot.
inline bool may_have_markup(std::string_view text) {
  const auto is_host = [](char before, char after) { return before == '.' && after >= 'a' && after <= 'z'; };
  return text.find_first_of("<{[*%$@&`/\\") != std::string_view::npos ||
         std::ranges::adjacent_find(text, is_host) != text.end();
}

}  // namespace maskattn::detail
