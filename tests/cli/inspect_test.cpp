// `maskattn inspect`, for every kind of model.
#include <nlohmann/json.hpp>

#include "cli/shell.hpp"

using nlohmann::json;
using support::check_holds;
using support::Result;
using support::Shell;

namespace {

json inspected(const Shell& shell, const std::string& flags) {
  const Result result = shell.run("maskattn inspect --json " + flags);
  REQUIRE_MESSAGE(result.status == 0, result.err);
  return json::parse(result.out);
}

std::string run_together(const json& tokens) {
  std::string text;
  for (const json& token : tokens) text += token.get<std::string>();
  return text;
}

}  // namespace

TEST_CASE("inspect shows a translator on given targets or on its own, as a table, a page, a picture and JSON") {
  const Shell shell;
  REQUIRE(shell.train("--steps 80 --log-every 20 --stack dman,sman:1,ffn").status == 0);
  const json found = inspected(shell, "'my model' --src en --tgt de");
  CHECK(inspected(shell, "'my model' --src - <en") == found);
  const json& maps = found["sentences"][2]["maps"];
  REQUIRE(maps.size() == 5);
  CHECK(run_together(maps[4]["keys"]) == "▁a▁red▁kite▁flies▁over▁hills</s>");
  CHECK(run_together(maps[4]["queries"]) == "<s>▁ein▁rotmilan▁fliegt▁über▁hügel");
  CHECK(found["localness"][1]["kind"] == "sman:1");
  CHECK(found["localness"][1]["within"]["1"].get<double>() == doctest::Approx(1));
  CHECK(found["locality_entropy"] ==
        json::parse(shell.run("maskattn score locality 'my model' --src en --tgt de --json").out)["locality_entropy"]);
  CHECK((found["curves"][0]["causal"] == false && found["curves"][1]["causal"] == true));
  CHECK(found["training"].size() == 4);

  const json chosen = inspected(shell, "'my model' --src en --sentences 3 --sublayers decoder --only maps,curves");
  CHECK(chosen["sentences"][0]["maps"][2] == maps[4]);
  CHECK((chosen["curves"].size() == 1 && chosen["localness"].empty() && chosen["training"].empty()));
  shell.write("twice", "\xEF\xBF\xBD\n" + shell.run("cat en en").out);  // the first line has no token
  for (const std::string what : {"'my model' --src twice", "'my model' --src twice --sentences 6"}) {
    const json unmeasured = inspected(shell, what + " --only maps");
    CHECK((unmeasured["measured"] == 0 && unmeasured["sentences"] == inspected(shell, what)["sentences"]));
  }

  const std::string inspect = "maskattn inspect 'my model' ";
  shell.write("odd", "\n<b>owls</b> & mice\n" + std::string(300, 'x') + " o w l s" + std::string(300, 'o') + '\n');
  const Result written = shell.run(inspect + "--src odd --html page.html --svg picture.svg");
  check_holds(written.out, "| encoder.layers.0.1 | sman:1 |   100.0% |");
  check_holds(written.out, "over 2 sentences");
  check_holds(written.err, "odd: cut line 3 to what the model takes");
  for (const char* file : {"page.html", "picture.svg"})
    check_holds(shell.read(file), "&#60;b&#62;owls&#60;/b&#62; &#38;");
  CHECK(shell.run(inspect + "--src odd --svg -").out == shell.read("picture.svg"));

  shell.check_fails(inspect, 2, "--src is required");
  shell.check_fails(inspect + "--src en --html ./en", 2, "./en: is an input");
  shell.check_fails(inspect + "--src en --html a --svg ./a", 2, "name the same file");
  shell.check_fails(inspect + "--src en --only curves", 2, "nowhere to draw");
  shell.check_fails(inspect + "--src en --html - --json", 2, "stdout can take only one");
  shell.check_fails(inspect + "--src en --html absent/page.html", 1, "absent/page.html: cannot write");
  shell.check_fails(inspect + "--src en --json --sentences 4", 1, "en: there is no sentence 4 among 3");
  shell.check_fails(inspect + "--src odd --json --sentences 1", 1, "odd: sentence 1 or its target is blank");
  shell.check_fails(inspect + "--src en --json --sublayers san", 1, "no attention sublayer 'san'");
  shell.check_fails(inspect + "--src /dev/null", 1, "there is no sentence to inspect");
}

TEST_CASE("inspect shows masked models, language models, parsers and pretrained models") {
  const Shell shell;
  const auto trained = [&](const std::string& flags, const std::string& text) {
    REQUIRE(shell.run("maskattn train --config small.json --steps 2 --overwrite --out m " + flags).status == 0);
    return inspected(shell, "m " + text);
  };
  const json masked = trained("--src en --tgt de --objective cmlm --cross ccan", "--src en --tgt de");
  const json& maps = masked["sentences"][0]["maps"];
  CHECK(run_together(maps[0]["keys"]) == "<s>▁owls▁hunt▁mice</s>");
  CHECK(run_together(maps[4]["keys"]) == "▁owls▁hunt▁mice</s>");
  CHECK(maps[4]["kind"] == "cross:ccan");
  check_holds(run_together(maps[4]["queries"]), "[");
  CHECK(masked["curves"][1]["causal"] == false);

  const json lm = trained("--src en --objective lm --stack alibi,ffn", "--src en");
  CHECK(run_together(lm["sentences"][1]["maps"][0]["keys"]) == "</s>▁rain▁fell▁today");
  CHECK((lm["locality_entropy"].is_null() && lm["curves"].empty()));

  shell.write("gold.mrg", "(ROOT (S (NP (NNS owls)) (VP (VBP hunt))))\n");
  const json parser = trained("--tgt gold.mrg", "--tgt gold.mrg");
  check_holds(run_together(parser["sentences"][0]["maps"][4]["queries"]), "(NPNNS)NP");
  CHECK(inspected(shell, "m --src en")["measured"] == 3);

  shell.write(
      "en.conllu",
      "1\towls\t_\t_\t_\t_\t3\tdep\t_\t_\n2\towls\t_\t_\t_\t_\t3\tdep\t_\t_\n3\towls\t_\t_\t_\t_\t0\troot\t_\t_\n\n");
  shell.write("one", "owls\n");
  const json tree = trained("--src en.conllu --tgt one --stack tree:1,ffn", "--src en.conllu");
  CHECK(tree["sentences"][0]["maps"][0]["mask"][0][0] == json{1, 0, 1, 1});  // the end token is next to every word

  shell.write("one", "Hafen über\n");
  for (const std::string family : {"t5", "bart", "marian"}) {
    const json found =
        inspected(shell, "'" + support::test_file("pipeline/pretrained/") + family + "' --src one --tgt one");
    check_holds(run_together(found["sentences"][0]["maps"].back()["queries"]), "Hafen▁");
    CHECK(found["training"].empty());
  }
}
