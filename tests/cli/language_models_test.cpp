// The program on pretrained language models.
#include <nlohmann/json.hpp>

#include "cli/shell.hpp"

using support::check_holds;
using support::Shell;

namespace {

std::string tiny_lm(const std::string& family) {
  return "'" + support::test_file("pipeline/pretrained/") + family + "' ";
}

nlohmann::json recorded_lm(const std::string& family) {
  return nlohmann::json::parse(
      support::read_file(support::test_file("pipeline/pretrained/") + family + "/expected.json"));
}

std::string output_of(const Shell& shell, const std::string& command) {
  const support::Result result = shell.run(command);
  REQUIRE_MESSAGE(result.status == 0, result.err);
  return result.out;
}

}  // namespace

TEST_CASE("prompts and answers keep their line breaks, whether they are streamed, batched or JSON") {
  const Shell shell;
  const nlohmann::json recorded = recorded_lm("llama");
  const nlohmann::json& outputs = recorded.at("searches")[0].at("outputs");
  std::string rows;
  std::string whole;
  std::string added;
  for (std::size_t i = 0; const std::string prompt : recorded.at("prompts")) {
    rows += nlohmann::json{{"prompt", prompt}}.dump() + '\n';
    const std::string line = outputs[i++].at("text").get<std::string>() + '\n';
    whole += prompt + line;
    added += line;
  }
  shell.write("in.jsonl", rows);
  const std::string generate = "maskattn generate " + tiny_lm("llama") + "in.jsonl --column prompt --max-length 51 ";
  CHECK(output_of(shell, generate) == whole);
  CHECK(output_of(shell, generate + "--no-echo") == added);
  CHECK(output_of(shell, generate + "-o out && cat out") == whole);
  const auto first = nlohmann::json::parse(support::lines_of(output_of(shell, generate + "--json")).front());
  CHECK(first.at("ids") == outputs[0].at("ids"));
  CHECK(first.at("text") == "The" + outputs[0].at("text").get<std::string>());
}

TEST_CASE("a line is answered while the input is still open") {
  const Shell shell;
  // The second line is written only once the first has its answer.
  const std::string user = "mkfifo back; { echo The; read -r line <back; echo Snow; }";
  const std::string reader = "{ read -r first; echo >back; read -r second; echo \"$first|$second\"; }";
  const std::string both =
      output_of(shell, user + " | maskattn generate --max-length 2 " + tiny_lm("mistral") + "| " + reader);
  CHECK(both.starts_with("The"));
  check_holds(both, "|Snow");
}

TEST_CASE("--chat answers each line as a user's message, and names a template that it does not serve") {
  const Shell shell;
  const std::string chat = "echo 'Good night!' | maskattn generate --max-length 13 " + tiny_lm("qwen2");
  const std::string answer = recorded_lm("qwen2").at("chats")[0].at("answer").at("text");
  CHECK(output_of(shell, chat + "--chat") == answer + '\n');
  CHECK(output_of(shell, chat + "--json --system \"Don't wake the dog.\"") == output_of(shell, chat + "--json --chat"));
  CHECK(output_of(shell, chat + "--json --system Sing.") != output_of(shell, chat + "--json --chat"));

  shell.check_fails("maskattn generate --chat " + tiny_lm("mistral"), 2, "Mistral's [INST] form");
  shell.check_fails("maskattn generate --chat " + tiny_lm("t5"), 2, "setting chat is for a language model");
}

TEST_CASE("a pretrained language model is tuned on text or pairs, grafted, measured, inspected and exported") {
  const Shell shell;
  const auto perplexity = [&](const std::string& model) {
    return nlohmann::json::parse(output_of(shell, "maskattn score perplexity --json " + model + " en"))
        .value("perplexity", 0.0);
  };
  const std::string train = "maskattn train --steps 8 --set rate=0.01 --init " + tiny_lm("gpt2");
  output_of(shell, train + "--src en --out tuned");
  CHECK(perplexity("tuned") < perplexity(tiny_lm("gpt2")));
  output_of(shell, "maskattn export tuned --out exported");
  CHECK(perplexity("exported") == perplexity("tuned"));

  check_holds(shell.run(train + "--src en --stack dman,san,ffn --freeze --out grafted").err, "now +dman,san,ffn");
  CHECK(perplexity("grafted") < perplexity(tiny_lm("gpt2")));
  check_holds(output_of(shell, "maskattn inspect grafted --src en --html -"), "dman");

  check_holds(shell.run(train + "--src en --tgt de --out pairs").err, "3 examples");
  shell.write("pairs.jsonl", R"({"prompt": "Owls\n", "answer": "hunt\nmice"})");
  const std::string columns = "--data pairs.jsonl --src-column prompt --tgt-column answer ";
  check_holds(shell.run(train + columns + "--out table").err, "1 examples");
  CHECK(std::stod(output_of(shell, "maskattn score pairs table " + columns)) >
        std::stod(output_of(shell, "maskattn score pairs " + tiny_lm("gpt2") + columns)));
}
