// The program's other kinds of model, its search options, and its metrics.
#include <algorithm>
#include <maskattn/text/trees.hpp>
#include <nlohmann/json.hpp>
#include <set>

#include "cli/shell.hpp"

using nlohmann::json;
using support::check_holds;
using support::lines_of;
using support::Result;
using support::Shell;

namespace {

const std::string generate = "maskattn generate 'my model' ";

double number(const Result& result, const char* key) { return json::parse(result.out).at(key).get<double>(); }

/// A sentence of CoNLL-U, in which word i depends on `heads[i]`.
std::string sentence(const std::string& words, const std::vector<int>& heads) {
  std::ostringstream text;
  for (std::size_t i = 0; const std::string& word : maskattn::split_words(words)) {
    text << i + 1 << '\t' << word << "\t_\t_\t_\t_\t" << heads.at(i) << "\tdep\t_\t_\n";
    ++i;
  }
  return text.str() + '\n';
}

}  // namespace

TEST_CASE("a masked model with CCAN is distilled from a teacher in two commands") {
  const Shell shell;
  REQUIRE(shell.train("--steps 80").status == 0);
  const Result student =
      shell.run(generate +
                "en >distilled && maskattn train --src en --tgt distilled --out student --init 'my model'"
                " --objective cmlm --cross ccan --steps 200 --set warmup=5");
  REQUIRE_MESSAGE(student.status == 0, student.err);
  check_holds(student.err, "starting from the tensors shared with my model; 4 are not");
  check_holds(shell.read("student/config.json"), "dman,san,cross:ccan,ffn");
  CHECK(shell.run("maskattn generate student en").out == shell.read("de"));
  CHECK(shell.run("maskattn generate student en --passes 2 --length-beam 1").out == shell.read("de"));
  CHECK(shell.run("printf '\\n \\n' | maskattn generate student").out == "\n\n");
  check_holds(shell.run("maskattn generate student en --max-length 4").err,
              "(line 3) had an output ended by the length limit");
  const double bits = number(shell.run("maskattn score locality student --src en --tgt de --json"), "locality_entropy");
  CHECK((bits > 0 && bits < 3));

  shell.check_fails("maskattn generate student en --beam 5", 2, "this is a mask-predict model");
  shell.check_fails("maskattn generate student en --prefix eulen", 2, "this is a mask-predict model");
  shell.check_fails("maskattn score pairs student --src en --tgt de", 1, "this is a mask-predict model");
  shell.check_fails(generate + "en --set context=4", 2, "setting context is for a language model");
  shell.check_fails(generate + "en --passes 10", 2, "this is an autoregressive model");
  shell.check_fails("maskattn train --src en --tgt de --out m --objective cmlm --set beam=2", 2, "setting beam");
  shell.check_fails("maskattn train --src en --tgt de --out m --init student --stack san,ffn", 1, "has no place");
}

TEST_CASE("n-best lists, prefixes, required terms, samples and the scores of pairs") {
  const Shell shell;
  REQUIRE(shell.train("--steps 80").status == 0);
  const json first = json::parse(lines_of(shell.run(generate + "en --n-best 3 --json").out).at(0));
  std::set<std::string> texts;
  for (const json& each : first.at("n_best")) texts.insert(each.at("text").get<std::string>());
  CHECK(texts.size() == 3);
  CHECK(lines_of(shell.run(generate + "en --n-best 2").out).at(2).starts_with("2\t-"));
  const auto scores = lines_of(shell.run("maskattn score pairs 'my model' --src en --tgt de").out);
  REQUIRE(scores.size() == 3);
  CHECK(std::stod(scores[0]) == doctest::Approx(first.at("log_probability").get<double>()));

  shell.write("starts", "\nein\nZorvik jagen heute\n");
  const auto started = lines_of(shell.run(generate + "en --prefix-file starts").out);
  CHECK(started.at(0) == "eulen jagen mäuse");
  CHECK(started.at(1).starts_with("ein"));
  CHECK(started.at(2).starts_with("Zorvik jagen heute"));
  shell.write("terms", "hügel\tregen\n\nZorvik\n");
  const Result required = shell.run(generate + "en --require-file terms");
  check_holds(lines_of(required.out).at(0), "hügel");
  check_holds(lines_of(required.out).at(0), "regen");
  check_holds(lines_of(required.out).at(2), "Zorvik");
  std::string long_prefix = "ein";
  for (int i = 0; i < 60; ++i) long_prefix += " regen";
  shell.write("starts", "\n" + long_prefix + "\n\n\n \n");
  const Result overlong = shell.run(generate + "en --prefix-file starts");
  CHECK(overlong.out == "eulen jagen mäuse\n" + long_prefix + "\nein rotmilan fliegt über hügel\n");
  check_holds(overlong.err, "(line 2) had an output");
  shell.check_fails(generate + "en --prefix \xFC", 2, "must be UTF-8");
  shell.write("short", "ein\n");
  shell.check_fails(generate + "en --prefix-file short", 1, "short: ends after 1 lines");
  shell.check_fails(generate + "en --require regen --sample", 2, "needs a beam search");
  shell.check_fails(generate + "en --beam 2 --top-k 2", 2, "excludes");
  shell.check_fails(generate + "en --seed 2", 2, "a seed has no effect on a beam search");
  shell.check_fails("maskattn score pairs 'my model' --tgt de", 2, "--src is required");
  shell.check_fails("maskattn train --src en --tgt de --out m --set tags=false", 2, "setting tags is for a parser");

  CHECK(shell.run(generate + "en --top-k 1").out == shell.read("de"));
  const std::string hot = generate + "en --temperature 3 --seed ";
  CHECK(shell.run(hot + "1").out == shell.run(hot + "1 --batch-size 1 --threads 1").out);
  CHECK(shell.run(hot + "1").out != shell.run(hot + "2").out);
}

TEST_CASE("the summary preset states what it cuts, and keeps its lengths") {
  const Shell shell;
  const Result trained =
      shell.train("--preset summary --set heads=2 --set accumulate=1 --set max_source_length=4 --steps 3");
  REQUIRE(trained.status == 0);
  check_holds(trained.err, "en:3: cut a source, as max_source_length or truncate asks (1 in all)");
  const Result result = shell.run(generate + "en --min-length 6 --max-length 7 --json");
  check_holds(result.err, "(line 3) had a source cut");
  check_holds(result.err, "had an output");
  CHECK(nlohmann::json::parse(lines_of(shell.run(generate + "en --max-length 20 --json").out).at(0)).at("ids").size() ==
        19);
  shell.check_fails(generate + "en --max-length 20 --min-length 30", 2, "min_length is 30");
}

TEST_CASE("a parser learns its trees, and gives any sentence a tree over exactly its words") {
  const Shell shell;
  shell.write("gold.mrg",
              "( (S (NP-SBJ (NNS owls))\n (VP (VBP hunt) (NP (NNS mice))) (, ,)) )\n"
              "( (S (NP (-NONE- *)) (VP (VB look) (PRT (RP up)))) )\n");
  shell.write("words", "owls hunt mice ,\nlook up\n");
  const std::string train = "maskattn train --tgt gold.mrg --config small.json --steps 120 ";
  REQUIRE(shell.run(train + "--valid-tgt gold.mrg --out parser").status == 0);
  CHECK(lines_of(shell.run("maskattn generate parser words").out).at(1) == "(ROOT (S (VP (VB look) (PRT (RP up)))))");
  CHECK(number(shell.run("maskattn generate parser words | maskattn score brackets --ref gold.mrg --json"), "score") ==
        100);
  const auto scores = lines_of(shell.run("maskattn score pairs parser --tgt gold.mrg").out);
  CHECK(scores.size() == 2);
  CHECK(scores == lines_of(shell.run("maskattn score pairs parser --src words --tgt gold.mrg").out));

  std::string odd = "Zorvik\n\nсова (NP ) f(x) \xE2\x80\x8B\n";
  for (int i = 0; i < 90; ++i) odd += "up ";
  shell.write("odd", odd);
  for (const char* flags : {"", "--max-length 5", "--temperature 9"}) {
    const auto trees = lines_of(shell.run(std::string("maskattn generate parser odd ") + flags).out);
    REQUIRE(trees.size() == 4);
    for (std::size_t i = 0; i < trees.size(); ++i) {
      CHECK(words_of(maskattn::parse_tree(trees[i])).size() == maskattn::split_words(lines_of(odd)[i]).size());
    }
    CHECK(words_of(maskattn::parse_tree(trees[2])).at(3) == "f-LRB-x-RRB-");
  }
  const auto scored =
      lines_of(shell.run("printf 'look ( up\\nlook -LRB- up\\n' | maskattn generate parser --json").out);
  CHECK(scored.at(0) == scored.at(1));
  CHECK(shell.run("cp gold.mrg plain; maskattn train --tgt plain --valid-tgt plain --out parser --resume --steps 121")
            .status == 0);
  CHECK(shell.run("cp gold.mrg A.MRG; maskattn train --tgt A.MRG --config small.json --out upper --steps 1").status ==
        0);
  shell.check_fails(train + "--set no_repeat=3 --out m", 1, "this is a parser, so it takes no min_length or no_repeat");
  shell.write("other", "owls hunt mice ,\nlook\n");
  shell.check_fails(train + "--src other --out m", 1,
                    "gold.mrg:3: the tree has 2 words, but its source, other:2, has 1");
  shell.check_fails("maskattn train --src en --tgt de --tgt-format text --init parser --out m", 1,
                    "this model is a parser");
}

TEST_CASE("stacks with a tree mask train and generate from CoNLL-U") {
  const Shell shell;
  const std::string two = sentence("owls hunt mice", {2, 0, 2}) + sentence("rain fell today", {2, 0, 2});
  shell.write("en", two + sentence("a red kite flies over hills", {3, 3, 4, 0, 6, 4}));
  REQUIRE(shell.train("--stack tree:1,tree:learned,ffn --set vocabulary=45 --steps 200").status == 0);
  CHECK(shell.run(generate + "<en").out == shell.read("de"));
  shell.write("flat", sentence("a red kite flies over hills", {0, 1, 1, 1, 1, 1}));
  const double by_own_tree = json::parse(lines_of(shell.run(generate + "en --json").out).at(2)).at("score");
  CHECK(number(shell.run(generate + "flat --json"), "score") != by_own_tree);

  shell.write("cycle", two + sentence("a red kite", {2, 1, 0}));
  const Result broken = shell.run(generate + "cycle");
  CHECK(lines_of(broken.out).size() == 2);
  check_holds(broken.err, "cycle:9: the heads form a cycle");
  shell.check_fails(generate + "de", 1, "de:1: no tabs");
  shell.check_fails(generate + "de --src-format text", 2, "must be CoNLL-U");
}

TEST_CASE("a language model learns one text, continues lines, and reports its perplexity") {
  const Shell shell;
  const std::string train = "maskattn train --objective lm --config small.json --out lm --src en ";
  shell.check_fails(train + "--tgt de", 2, "learns from one text");
  shell.check_fails(train + "--cross ccan", 2, "no cross-attention");
  REQUIRE(shell.run(train + "--valid-src en --stack alibi,dman,ffn --set positions=none --steps 120 --seed 3").status ==
          0);
  CHECK(shell.run("printf 'owls\\na red\\n' | maskattn generate lm --beam 1").out ==
        "owls hunt mice\na red kite flies over hills\n");
  CHECK(lines_of(shell.run("echo | maskattn generate lm --n-best 4").out).size() == 4);

  const double loss = json::parse(lines_of(shell.read("lm/log.jsonl")).back()).at("validation_loss");
  CHECK(number(shell.run("maskattn score perplexity lm en --json"), "perplexity") == doctest::Approx(std::exp(loss)));
  CHECK(loss < 0.3);
  CHECK(number(shell.run("cat en en en en en | maskattn score perplexity lm --context 75 --json"), "tokens") == 75);
  CHECK(number(shell.run("maskattn score perplexity lm de --json"), "perplexity") > 10);
  CHECK(shell.run("echo сова | maskattn score perplexity lm").err.empty());
  shell.write("one", "owls hunt mice\n");
  shell.write("one.conllu", sentence("owls hunt mice", {2, 0, 2}));
  const double of_words = number(shell.run("maskattn score perplexity lm one --json"), "loss");
  CHECK(number(shell.run("maskattn score perplexity lm one.conllu --json"), "loss") == of_words);
  REQUIRE(
      shell.run("maskattn train --init lm --src en --valid-src one.conllu --out lm2 --steps 1 --set rate=0").status ==
      0);
  CHECK(json::parse(lines_of(shell.read("lm2/log.jsonl")).back()).at("validation_loss").get<double>() ==
        doctest::Approx(of_words));
  shell.check_fails("maskattn generate lm en --set beam=2", 2, "no effect while sample is true");
  shell.check_fails("maskattn train --src en --tgt de --init lm --objective cmlm --out m", 1,
                    "lm: is a language model");
  shell.check_fails("maskattn score perplexity lm", 1, "stdin: has no text");
}

TEST_CASE("an objective brings the same settings however it is given") {
  const Shell shell;
  REQUIRE(shell.train("--steps 1").status == 0);
  shell.write("lm.json", R"({"objective": "lm", "layers": 1, "dim": 8})");
  const auto settings = [&](const std::string& out, const std::string& flags) {
    REQUIRE(shell.run("maskattn train --src en --steps 1 --out " + out + ' ' + flags).status == 0);
    const json config = json::parse(support::read_file(shell.path() / out / "config.json"));
    return config.at("label_smoothing").dump() + ' ' + config.at("sample").dump();
  };
  CHECK(settings("a", "--config small.json --set objective=lm") == "0.0 true");
  CHECK(settings("b", "--config lm.json") == "0.0 true");
  CHECK(settings("c", "--config 'my model/config.json' --objective lm") == "0.0 true");
  CHECK(settings("d", "--config a/config.json --objective autoregressive --tgt de") == "0.1 false");
  CHECK(settings("e", "--config lm.json --set label_smoothing=0.2") == "0.2 true");
  shell.check_fails("maskattn score perplexity a en --context 51", 2, "context is 51");
}

TEST_CASE("each metric scores a file, and compares two") {
  const Shell shell;
  shell.write("ref", "the owl slept on a stone wall\n");
  CHECK(number(shell.run("echo the owl sat on a wall | maskattn score chrf --ref ref --json"), "score") ==
        doctest::Approx(39.1675));
  shell.write("summary", "owls hunt mice<n>rain fell today\n");
  const Result swapped =
      shell.run("echo 'rain fell today<n>owl hunts mice' | maskattn score rouge --ref summary --stem --json");
  CHECK(number(swapped, "rougeL") == doctest::Approx(50));
  CHECK(number(swapped, "rougeLsum") == doctest::Approx(100));
  shell.write("owl", "сова спит\n");
  check_holds(shell.run("maskattn score rouge --ref owl owl --ascii").err, "drops the letters");
  CHECK(number(shell.run("maskattn score rouge --ref owl owl --json"), "rouge2") == doctest::Approx(100));
  check_holds(shell.run("maskattn score bleu --ref de --ref en en --against en").out, "not significant");
}
