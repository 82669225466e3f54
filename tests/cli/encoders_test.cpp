// `maskattn embed` and `classify`, and `train` and `inspect` on encoders.
#include <maskattn/files/npy.hpp>
#include <nlohmann/json.hpp>

#include "cli/shell.hpp"

using support::check_holds;
using support::Result;
using support::Shell;

namespace {

std::string encoder_folder(const std::string& name) {
  return "'" + support::test_file("pipeline/pretrained/" + name) + "' ";
}

nlohmann::json recorded_for(const std::string& name, const char* key) {
  return nlohmann::json::parse(
      support::read_file(support::test_file("pipeline/pretrained/" + name + "/expected.json")))[key];
}

std::vector<nlohmann::json> objects_from(const Shell& shell, const std::string& command) {
  const Result result = shell.run(command);
  REQUIRE_MESSAGE(result.status == 0, result.err);
  std::vector<nlohmann::json> objects;
  for (const std::string& line : support::lines_of(result.out)) objects.push_back(nlohmann::json::parse(line));
  return objects;
}

double gap_between(const nlohmann::json& found, const nlohmann::json& expected) {
  return support::distance(found.get<std::vector<double>>(), expected.get<std::vector<double>>());
}

}  // namespace

TEST_CASE("embed gives an array for every line, blank ones too, or the same numbers as a .npy file") {
  const Shell shell;
  shell.write("texts", "Good night!\n\nrain\n");
  const std::string embed = "maskattn embed " + encoder_folder("bert");
  const auto rows = objects_from(shell, embed + "texts");
  REQUIRE(rows.size() == 3);
  CHECK(gap_between(rows[0], recorded_for("bert", "embeddings")[0]) < 1e-5);
  CHECK(gap_between(objects_from(shell, embed + "--prompt query < texts")[0],
                    recorded_for("bert", "query_embeddings")[0]) < 1e-5);

  CHECK(objects_from(shell, embed + "texts -o all.npy").empty());
  const maskattn::detail::NpyArray<float> array(shell / "all.npy");
  CHECK(array.shape == maskattn::Shape{3, 12});
  CHECK(std::vector(array.values.begin() + 24, array.values.end()) == rows[2].get<std::vector<float>>());

  shell.check_fails(embed + "texts -o texts", 2, "would be overwritten");
  shell.check_fails(embed + "texts --prompt title", 2, "it has passage, query");
  shell.check_fails(embed + "texts --window 2", 1, "has no room");
  shell.check_fails("maskattn embed " + encoder_folder("roberta") + "texts", 1, "gives no embeddings");
  shell.check_fails("maskattn classify " + encoder_folder("bert") + "texts", 1, "has no labels");
  shell.check_fails("maskattn generate " + encoder_folder("bert") + "texts", 1, "writes no text");
}

TEST_CASE("the lines before a faulty one are answered") {
  const Shell shell;
  shell.write("texts",
              "gr\xC3\xBC\xC3\x9F"
              "e\nrain\nbad \xFF byte\n");
  const Result result = shell.run("maskattn embed " + encoder_folder("bert") + "texts");
  CHECK(result.status == 1);
  CHECK(support::lines_of(result.out).size() == 2);
  check_holds(result.err, "texts:3");
}

TEST_CASE("classify labels texts, and pairs from a table or from a query") {
  const Shell shell;
  const std::string classify = "maskattn classify " + encoder_folder("roberta");
  const auto text = objects_from(shell, "echo 'Good night!' | " + classify + "--json").at(0);
  CHECK(gap_between(text["logits"], recorded_for("roberta", "logits")[0]) < 1e-5);
  const auto label = text["label"].get<std::string>();
  CHECK(text["score"] == text["scores"][label]);
  CHECK(shell.run("echo 'Good night!' | " + classify).out.starts_with(label + "\t0."));

  const auto pair = recorded_for("roberta", "pairs")[0].get<std::vector<std::string>>();
  shell.write("pairs.tsv", pair[0] + '\t' + pair[1] + '\n');
  shell.write("passages", pair[1] + '\n');
  const auto from_table = objects_from(shell, classify + "--json --pairs pairs.tsv");
  CHECK(gap_between(from_table.at(0)["logits"], recorded_for("roberta", "pair_logits")[0]) < 1e-5);
  CHECK(objects_from(shell, classify + "--json passages --query '" + pair[0] + "'") == from_table);
}

TEST_CASE("a tagger's spans have offsets in characters") {
  const Shell shell;
  const std::string classify = "maskattn classify " + encoder_folder("bert-ner");
  shell.write("text", recorded_for("bert-ner", "texts")[2].get<std::string>() + '\n');
  const auto spans = objects_from(shell, classify + "text --json").at(0)["spans"];
  const auto expected = recorded_for("bert-ner", "spans")[2];
  REQUIRE(spans.size() == expected.size());
  for (std::size_t i = 0; i < spans.size(); ++i) {
    for (const char* key : {"label", "start", "end", "text"}) CHECK(spans[i][key] == expected[i][key]);
  }
  CHECK(shell.run("echo 'Good night!' | " + classify).out == "[Good](PER) [night!](LOC)\n");
  shell.check_fails(classify + "text --query a", 2, "takes no pairs");
}

TEST_CASE("a classifier finds its two columns among others, and only a classifier looks for labels") {
  const Shell shell;
  const std::string train =
      "maskattn train --data data.csv --out tuned --overwrite --steps 1 --init " + encoder_folder("bert");
  for (const char* table :
       {"source,label,text\nweb,b,Snow fell.\nnews,a,Rain fell.\n", "review,label\nSnow fell.,b\nRain fell.,a\n",
        "text,label,label_text\nSnow fell.,b,bad\nRain fell.,a,apt\n"}) {
    shell.write("data.csv", table);
    const std::string notes = shell.run(train).err;
    check_holds(notes, "has 2 labels: a (1), b (1)");
    CHECK(notes.find("the sources are column \"source\"") == std::string::npos);
  }
  shell.write("data.csv", "text,label\nSnow fell.,bad\nRain fell.,Bad\n");
  check_holds(shell.run(train + "--set pooling=mean").err, "'Bad' and 'bad' are learned as two labels");
  CHECK(nlohmann::json::parse(shell.read("tuned/config.json"))["pooling"] == "mean");

  shell.write("valid.csv", "text,label\nSnow fell.,odd\n");
  const Result unknown = shell.run(train + "--valid-data valid.csv");
  check_holds(unknown.err, "maskattn: valid.csv:2: the label 'odd'");
  shell.check_fails(train + "--objective embedder", 2, "no loss for embeddings");
  shell.check_fails("maskattn train --data data.csv --out new --objective tagger", 2, "needs a pretrained encoder");

  shell.write("pairs.csv", "question,passage,label\nWhen?,At seven.,1\n");
  shell.check_fails("maskattn classify " + encoder_folder("bert-rerank") + "pairs.csv --pairs", 1, "has 3 columns");
}

TEST_CASE("a classifier is trained from a table, inspected and exported") {
  const Shell shell;
  shell.write("data.csv", "label,text\nweather,Snow covers the roof.\ntravel,The ferry leaves.\n");
  const Result run =
      shell.run("maskattn train --data data.csv --valid-data data.csv --out tuned --steps 30 --set rate=1e-2 --init " +
                encoder_folder("bert"));
  REQUIRE_MESSAGE(run.status == 0, run.err);
  check_holds(run.err, "accuracy 100");
  const std::string on_data = " data.csv --column text --json";
  const auto labels = objects_from(shell, "maskattn classify tuned" + on_data);
  CHECK(labels.at(0)["label"] == "weather");
  CHECK(labels.at(1)["label"] == "travel");
  CHECK(objects_from(shell, "maskattn export tuned --out theirs && maskattn classify theirs" + on_data) == labels);

  const Result seen = shell.run("maskattn inspect --src en --json " + encoder_folder("modernbert"));
  REQUIRE_MESSAGE(seen.status == 0, seen.err);
  check_holds(seen.out, "sman:4");
}
