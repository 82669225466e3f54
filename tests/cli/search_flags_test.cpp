// The flags of `maskattn generate` that penalise tokens, ban words and end outputs.
#include "shell.hpp"

TEST_CASE("generate bans words, ends at other tokens, and takes a penalty and min-p") {
  const support::Shell shell;
  const std::string generate = "echo 'Two boys are building a raft.' | maskattn generate '" +
                               support::test_file("pipeline/pretrained/t5") + "' ";
  const auto output = [&](const std::string& flags) {
    const support::Result result = shell.run(generate + flags);
    REQUIRE_MESSAGE(result.status == 0, result.err);
    return support::lines_of(result.out).at(0);
  };
  const std::string plain = output("");
  const std::string word = plain.substr(0, plain.find(' '));
  CHECK((' ' + output("--ban nothing --ban " + word) + ' ').find(' ' + word + ' ') == std::string::npos);
  CHECK(output("--end-token u --end-token '<extra_id_0>'") == plain.substr(0, plain.find('u') + 1));
  CHECK(output("--min-length 20 --repetition-penalty 5") != output("--min-length 20"));
  CHECK(output("--min-p 1 --temperature 9") == plain);
  CHECK(output("--temperature 9") != plain);

  shell.check_fails(generate + "--end-token 'two words'", 2, "\"two words\" is not one token");
  shell.check_fails(generate + "--end-token-id 5000", 2, "end_tokens has the token id 5000");
  shell.check_fails(generate + "--ban ' '", 2, "a banned word is blank");
  shell.check_fails(generate + "--repetition-penalty 0", 2, "repetition_penalty is 0");
  shell.check_fails(generate + "--min-p 0.1 --beam 2", 2, "excludes");
}
