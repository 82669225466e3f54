// The page, the picture and the JSON of an inspection, and the log that its training curves come from.
#include <cstdlib>
#include <maskattn/inspect/json.hpp>
#include <maskattn/inspect/page.hpp>
#include <set>

#include "support/files.hpp"
#include "support/numbers.hpp"

using namespace maskattn;
using support::check_holds;

namespace {

const std::string markup = R"(</text></svg><script>x=1</script><img src=x onerror="x=2"> &amp; ]]> <!-- 'it')";

/// With markup wherever a user's text can be, and numbers that are hard to draw.
Inspection awkward() {
  const double nan = LogEntry::absent;
  const AttentionMap::Numbers numbers(2, {{1, 0.5, 0, 0}, {0, 0, 1, 0}, {0.25, 0.25, 0.25, 0.25}});
  AttentionMap map{markup,  "<b>",  true, true, {"<s>", "&lt;", "フクロウ"}, {"a\x01\xFF", markup, "'\"=", "</s>"},
                   numbers, numbers};
  map.attention[0][1][3] = nan;
  return {.title = markup,
          .description = markup,
          .sentences = {{7, markup, "שלום עולם", {map}}},
          .curves = {{"<i>", false, {-200, 0, nan}, std::vector<double>(16, 1)}, {"causal", true, {1, 0, 3}, {0}}},
          .measured = 1,
          .localness = {{"<u>", "a|b", {0.25, 0.5, 1}}},
          .locality_entropy = 1.5,
          .training = {{.step = 100000, .loss = 2.5, .rate = 0}, {.step = 200000, .validation_loss = 1e300}}};
}

bool has(const Json& list, const std::string& item) { return std::ranges::count(list, Json(item)) > 0; }

}  // namespace

TEST_CASE("in a browser, users' text is text, nothing is clipped, and a cell is in line with its tokens") {
  if (!std::filesystem::exists(MASKATTN_BROWSER)) {
    std::cout << "SKIPPED: needs Chromium or Chrome\n";
    return;
  }
  const support::TempDir dir;
  support::write_file(dir / "page.html", html_page(awkward()));
  support::write_file(dir / "picture.svg", svg_picture(awkward()));
  std::filesystem::copy(support::test_file("inspect/probe.html"), dir.path());
  const std::string command = "cd '" + dir.path().string() +
                              "' && '" MASKATTN_BROWSER
                              "' --headless --no-sandbox --disable-gpu --disable-dev-shm-usage --user-data-dir=profile"
                              " --disable-background-networking --host-resolver-rules='MAP * ~NOTFOUND'"
                              " --allow-file-access-from-files --dump-dom probe.html >dom 2>errors";
  // NOLINTNEXTLINE(bugprone-command-processor)
  REQUIRE_MESSAGE(std::system(command.c_str()) == 0, support::read_file(dir / "errors"));
  const std::string dom = support::read_file(dir / "dom");
  const std::size_t start = dom.find("<pre>") + 5;
  const Json views = Json::parse(dom.substr(start, dom.find("</pre>") - start));
  REQUIRE(views.size() == 2);

  const std::set<std::string> ours{"html",  "head", "meta", "title", "style", "body",    "h1",      "h2",
                                   "p",     "div",  "tr",   "th",    "td",    "details", "summary", "table",
                                   "tbody", "svg",  "g",    "rect",  "path",  "circle",  "text"};
  for (const Json& view : views) {
    for (const Json& tag : view["tags"]) CHECK_MESSAGE(ours.contains(tag), tag);
    for (const char* name : {"onerror", "src", "href"}) CHECK(!has(view["attributes"], name));
    for (const std::string& text :
         std::vector<std::string>{markup, "<u>", "<i>", "<s>", "'\"=", "フクロウ", "a␁�", "50.0%"}) {
      CHECK_MESSAGE(has(view["texts"], text), text);
    }
    CHECK(view["clipped"] == Json::array());
    CHECK(view["row"] == Json::array({"&lt;"}));
    CHECK(view["column"] == Json::array({"</s>"}));
  }
}

TEST_CASE("a heat map has a stroke for each run of a shade, and no mask if that is all ones") {
  const std::string body = detail::mask_scale.draw({{0, 1, 1, 0.5}, {0.5, 0, 0.001, 2}}).body;
  check_holds(body, "<path stroke-opacity='0.5' d='M3 0h1M0 1h1'/><path stroke-opacity='1' d='M1 0h2M3 1h1'/></g>");
  CHECK(detail::attention_scale.shade(0.25) == detail::mask_scale.shade(0.5));

  const AttentionMap plain{"a.0", "san", false, false, {"x"}, {"x"}, {{{1}}}, {{{1}}}};
  CHECK(detail::map_caption(plain) == "a.0: san, whose mask is 1 everywhere");
  CHECK(detail::heat_maps(plain, 100).body.find(detail::mask_scale.colour) == std::string::npos);
}

TEST_CASE("the picture of a long sentence is no larger than that of 128 tokens, and keeps its sharp weights") {
  const auto checkered = [](std::size_t tokens, std::size_t square) {
    detail::HeatRows rows(tokens, std::vector<double>(tokens));
    for (std::size_t i = 0; i < tokens * tokens; ++i) {
      const std::size_t t = i / tokens;
      const std::size_t s = i % tokens;
      rows[t][s] = (t / square + s / square) % 2 == 0 && s % square == 0 ? 1 : 0;
    }
    const std::vector<std::string> labels(tokens);
    return AttentionMap{"a.0", "san", false, false, labels, labels, {rows}, {rows}};
  };
  CHECK((detail::heat_maps(checkered(384, 3), 100).body == detail::heat_maps(checkered(128, 1), 100).body));
  CHECK(detail::map_caption(checkered(128, 1)) == "a.0: san");
  CHECK(detail::map_caption(checkered(129, 1)) == "a.0: san. A cell shows the largest of 2 x 2 weights");

  const detail::HeatRows pooled = detail::max_pooled({{0.1, 0.7, LogEntry::absent}, {0.2, 0, 1}, {0.3, 0, 0.4}}, 2);
  CHECK((pooled[0][0] == 0.7 && std::isnan(pooled[0][1]) && pooled[1] == std::vector{0.3, 0.4}));
  check_holds(detail::token_labels({"a", "b", "c"}, 2, false).body, ">ab</text>");
}

TEST_CASE("an axis ends on round numbers, whatever it covers") {
  const auto ticks = [](double low, double high) { return detail::ChartAxis{low, high}.round_out(); };
  CHECK(support::distance(ticks(0, 1), {0, 0.2, 0.4, 0.6, 0.8, 1}) < 1e-12);
  CHECK(support::distance(ticks(-30, 9), {-30, -20, -10, 0, 10}) == 0);
  for (const double x : {0.0, 1e-300, -3.0, 1e29}) {
    const std::vector<double> flat = ticks(x, x);
    CHECK((flat.size() >= 2 && flat.size() <= 9 && flat.front() <= x && x < flat.back()));
  }
  for (const std::string& text : {html_page(awkward()), svg_picture(awkward()), svg_picture({})}) {
    CHECK((text.find("nan") == std::string::npos && text.find("inf") == std::string::npos));
  }
}

TEST_CASE("an inspection as JSON and as a table") {
  const Json json = Json::parse(json_text(awkward()));
  const Json& map = json["sentences"][0]["maps"][0];
  CHECK(json["sentences"][0]["source"] == markup);
  CHECK(map["keys"][0] == "a\x01�");
  CHECK(map["attention"][0][1].dump() == "[0.0,0.0,1.0,null]");
  CHECK(json["localness"][0]["within"]["2"] == 0.5);
  CHECK(json["training"][1]["loss"].is_null());
  CHECK(Json::parse(json_text(Inspection()))["locality_entropy"].is_null());
  check_holds(detail::concat(awkward()),
              "| Sublayer | Kind | Within 1 | Within 2 | Within 4 |\n"
              "| -------- | ---- | -------: | -------: | -------: |\n"
              "| \\<u>     | a\\|b |    25.0% |    50.0% |   100.0% |\n");
}

TEST_CASE("a log is read past its damaged lines, with a warning") {
  const support::TempDir dir;
  CHECK(read_training_log(dir.path()).empty());
  support::write_file(dir / "log.jsonl",
                      "\xEF\xBB\xBF{\"step\": 1, \"loss\": 2.5}\r\n[]\n\n"
                      "{\"step\": 2, \"loss\": null, \"validation_loss\": 3}\n{\"step\": 3, \"lo");
  std::string warnings;
  const auto log = read_training_log(dir.path(), [&](const std::string& warning) { warnings += warning; });
  REQUIRE(log.size() == 2);
  CHECK((log[0].loss == 2.5 && log[1].step == 2 && std::isnan(log[1].loss) && log[1].validation_loss == 3));
  check_holds(warnings, "log.jsonl: left out lines 2, 5");
}
