// The tokenizer classes of transformers, and which of them AutoTokenizer takes for a model.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "maskattn/core/error.hpp"
#include "maskattn/tokenizers/subwords.hpp"

namespace maskattn::detail {

/// `generic` is PreTrainedTokenizerFast, which only follows tokenizer.json.
enum class TokenizerClass { t5, roberta, marian, bert, mpnet, xlm_roberta, gpt2, llama, qwen2, generic };

/// For a folder that names none.
inline TokenizerClass usual_class(Subwords family) {
  switch (family) {
    case Subwords::t5:
      return TokenizerClass::t5;
    case Subwords::bart:
    case Subwords::roberta:
      return TokenizerClass::roberta;
    case Subwords::marian:
      return TokenizerClass::marian;
    case Subwords::bert:
    case Subwords::distilbert:
      return TokenizerClass::bert;
    case Subwords::mpnet:
      return TokenizerClass::mpnet;
    case Subwords::xlm_roberta:
      return TokenizerClass::xlm_roberta;
    case Subwords::gpt2:
      return TokenizerClass::gpt2;
    case Subwords::qwen2:
      return TokenizerClass::qwen2;
    default:
      return TokenizerClass::generic;
  }
}

/// `name` is the folder's tokenizer_class, which may be empty. For some families transformers 5 passes over it.
inline TokenizerClass tokenizer_class(const std::string& name, std::optional<Subwords> family) {
  const bool is_passed_over =
      family == Subwords::modernbert || family == Subwords::mistral || family == Subwords::qwen2;
  if (name.empty() || is_passed_over) return family ? usual_class(*family) : TokenizerClass::generic;
  using enum TokenizerClass;
  for (const auto& [known, type] : {std::pair{"T5Tokenizer", t5},
                                    {"BartTokenizer", roberta},
                                    {"RobertaTokenizer", roberta},
                                    {"MarianTokenizer", marian},
                                    {"BertTokenizer", bert},
                                    {"DistilBertTokenizer", bert},
                                    {"MPNetTokenizer", mpnet},
                                    {"XLMRobertaTokenizer", xlm_roberta},
                                    {"GPT2Tokenizer", gpt2},
                                    {"LlamaTokenizer", llama},
                                    {"Qwen2Tokenizer", qwen2},
                                    {"PreTrainedTokenizer", generic},
                                    {"TokenizersBackend", generic}}) {
    if (name == known || name == std::string(known) + "Fast") return type;
  }
  fail("the tokenizer_class ", name,
       " is not supported. Those that are: PreTrainedTokenizerFast, and those of T5, BART, Marian, BERT, DistilBERT, "
       "RoBERTa, XLM-RoBERTa, MPNet, GPT-2, Llama and Qwen2");
}

/// The `type` of its model in a tokenizer.json.
inline std::string_view model_of_class(TokenizerClass type) {
  if (type == TokenizerClass::t5 || type == TokenizerClass::xlm_roberta) return "Unigram";
  return type == TokenizerClass::bert || type == TokenizerClass::mpnet ? "WordPiece" : "BPE";
}

/// Whether its pieces can come from vocab.json and merges.txt.
inline bool has_merges_file(TokenizerClass type) {
  return type == TokenizerClass::roberta || type == TokenizerClass::gpt2 || type == TokenizerClass::qwen2;
}

}  // namespace maskattn::detail
