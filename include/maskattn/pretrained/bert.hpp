// BERT, and the families that differ from it in little but names: RoBERTa, XLM-R, DistilBERT and MPNet.
#pragma once

#include <string>

#include "maskattn/pretrained/stack_family.hpp"

namespace maskattn::detail {

/// The first token's row, and a dense layer with tanh.
inline FamilyHead bert_head(const std::string& dense, const std::string& output) {
  return {{.pooling = "first"}, true, {{"head.dense", {dense}}, {"head.output", {output}}}};
}

/// `attention` has their names for q, k, v, the output projection and the norm.
inline LayerPlaces bert_layers(const Names& attention) {
  const std::string block = "encoder.layer.#.";
  return {{"embedding", {"embeddings.word_embeddings"}},
          {"types", {"embeddings.token_type_embeddings"}},
          {"encoder.positions", {"embeddings.position_embeddings"}},
          {"encoder.input_norm", {"embeddings.LayerNorm"}},
          {"encoder.layers.#.0.query", {block + "attention." + attention[0]}},
          {"encoder.layers.#.0.key", {block + "attention." + attention[1]}},
          {"encoder.layers.#.0.value", {block + "attention." + attention[2]}},
          {"encoder.layers.#.0.output", {block + "attention." + attention[3]}},
          {"encoder.layers.#.0.norm", {block + "attention." + attention[4]}},
          {"encoder.layers.#.1.value", {block + "intermediate.dense"}},
          {"encoder.layers.#.1.output", {block + "output.dense"}},
          {"encoder.layers.#.1.norm", {block + "output.LayerNorm"}}};
}

inline StackFamily bert_family() {
  return {.id = Subwords::bert,
          .classes = "Bert",
          .root = "bert.",
          .model = {.layers = 12,
                    .dim = 768,
                    .heads = 12,
                    .ffn_dim = 3072,
                    .vocabulary = 30522,
                    .norm = Norm::post,
                    .positions = Positions::learned,
                    .max_positions = 512,
                    .activation = Activation::gelu,
                    .attention_dropout = 0.1,
                    .stack = "san,ffn",
                    .input_norm = true,
                    .norm_epsilon = 1e-12,
                    .scale_embeddings = false,
                    .token_types = 2},
          .keys = with_usual_sizes({{"activation", "hidden_act"},
                                    {"dropout", "hidden_dropout_prob"},
                                    {"attention_dropout", "attention_probs_dropout_prob"},
                                    {"norm_epsilon", "layer_norm_eps"},
                                    {"token_types", "type_vocab_size"}}),
          .fixed = {{"position_embedding_type", "absolute"}, {"is_decoder", false}, {"add_cross_attention", false}},
          .layers = bert_layers({"self.query", "self.key", "self.value", "output.dense", "output.LayerNorm"}),
          .text_head = bert_head("bert.pooler.dense", "classifier")};
}

inline StackFamily roberta_family() {
  StackFamily family = bert_family();
  family.id = Subwords::roberta;
  family.classes = "Roberta";
  family.root = "roberta.";
  family.model.vocabulary = 50265;
  family.model.padding_token = 1;
  family.keys.emplace_back("padding_token", "pad_token_id");
  family.text_head = bert_head("classifier.dense", "classifier.out_proj");
  return family;
}

inline StackFamily xlm_roberta_family() {
  StackFamily family = roberta_family();
  family.id = Subwords::xlm_roberta;
  family.classes = "XLMRoberta";
  family.model.vocabulary = 30522;
  return family;
}

/// Its relative bias is T5's mask, with one table for all blocks.
inline StackFamily mpnet_family() {
  StackFamily family = roberta_family();
  family.id = Subwords::mpnet;
  family.classes = "MPNet";
  family.root = "mpnet.";
  family.model.vocabulary = 30527;
  family.model.stack = "t5,ffn";
  family.model.share_buckets = true;
  family.model.token_types = 0;
  std::erase_if(family.keys,
                [](const auto& key) { return key.first == "token_types" || key.first == "padding_token"; });
  family.fixed = {{"relative_attention_num_buckets", 32}};  // transformers uses 32, whatever the table's size
  family.layers = bert_layers({"attn.q", "attn.k", "attn.v", "attn.o", "LayerNorm"});
  family.layers.push_back({"encoder.bucket", {"encoder.relative_attention_bias.weight"}});
  return family;
}

inline StackFamily distilbert_family() {
  StackFamily family = bert_family();
  family.id = Subwords::distilbert;
  family.classes = "DistilBert";
  family.root = "distilbert.";
  family.model.layers = 6;
  family.model.token_types = 0;
  family.keys = {{"layers", "n_layers"},
                 {"dim", "dim"},
                 {"heads", "n_heads"},
                 {"ffn_dim", "hidden_dim"},
                 {"vocabulary", "vocab_size"},
                 {"max_positions", "max_position_embeddings"},
                 {"activation", "activation"},
                 {"dropout", "dropout"},
                 {"attention_dropout", "attention_dropout"}};
  family.aliases = {{"hidden_size", "dim"}, {"num_attention_heads", "n_heads"}, {"num_hidden_layers", "n_layers"}};
  family.fixed = Json::object();
  family.layers = {{"embedding", {"embeddings.word_embeddings"}},
                   {"encoder.positions", {"embeddings.position_embeddings"}},
                   {"encoder.input_norm", {"embeddings.LayerNorm"}},
                   {"encoder.layers.#.0.query", {"transformer.layer.#.attention.q_lin"}},
                   {"encoder.layers.#.0.key", {"transformer.layer.#.attention.k_lin"}},
                   {"encoder.layers.#.0.value", {"transformer.layer.#.attention.v_lin"}},
                   {"encoder.layers.#.0.output", {"transformer.layer.#.attention.out_lin"}},
                   {"encoder.layers.#.0.norm", {"transformer.layer.#.sa_layer_norm"}},
                   {"encoder.layers.#.1.value", {"transformer.layer.#.ffn.lin1"}},
                   {"encoder.layers.#.1.output", {"transformer.layer.#.ffn.lin2"}},
                   {"encoder.layers.#.1.norm", {"transformer.layer.#.output_layer_norm"}}};
  family.text_head = bert_head("pre_classifier", "classifier");
  family.text_head.settings.dense_activation = Activation::relu;
  return family;
}

}  // namespace maskattn::detail
