// The sizes and choices that define a model.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "maskattn/core/settings.hpp"
#include "maskattn/core/shape.hpp"

namespace maskattn {

enum class Norm { pre, post };
enum class Positions { sinusoid, learned, none };
enum class Activation { none, relu, gelu, silu };

constexpr auto names(Norm /*tag*/) { return std::to_array<std::string_view>({"pre", "post"}); }
constexpr auto names(Positions /*tag*/) { return std::to_array<std::string_view>({"sinusoid", "learned", "none"}); }
constexpr auto names(Activation /*tag*/) { return std::to_array<std::string_view>({"none", "relu", "gelu", "silu"}); }

/// `describe` says what each member means.
struct ModelConfig {
  Index layers = 6;
  Index dim = 512;
  Index heads = 8;
  Index ffn_dim = 1024;
  Index decoder_layers = 0;
  Index vocabulary = 8000;
  Norm norm = Norm::pre;
  Positions positions = Positions::sinusoid;
  Index max_positions = 1024;
  bool tie_embeddings = true;
  Activation activation = Activation::relu;
  Activation attention_activation = Activation::none;
  Index reach = 32;
  double dropout = 0.1;
  double attention_dropout = 0;
  double inner_dropout = 0;
  std::string stack = "dman,san,ffn";  ///< Read by `AnyStack`. A `Stack` writes its own names here.
  std::string decoder_stack{};
  bool input_norm = false;
  Index ccan_window = 9;

  static void describe(auto& self, auto&& visit) {
    using detail::below_one;
    visit(self.stack, Setting{"stack", "the sublayers of a block"});
    visit(self.decoder_stack,
          Setting{"decoder_stack", "the same for the decoder; empty follows stack, less gaussian and tree"});
    visit(self.layers, Setting{"layers", "blocks in the encoder", 1, 1024});
    visit(self.decoder_layers, Setting{"decoder_layers", "blocks in the decoder; 0 follows layers", 0, 1024});
    visit(self.dim, Setting{"dim", "model width", 1, 65536});
    visit(self.heads, Setting{"heads", "attention heads, which must divide dim", 1, 1024});
    visit(self.ffn_dim, Setting{"ffn_dim", "inner width of FFN", 1, 262144});
    visit(self.vocabulary, Setting{"vocabulary", "tokens; a small corpus may yield fewer", 4, 1e7});
    visit(self.norm, Setting{"norm", "layer norm before each sublayer, or after its residual"});
    visit(self.positions, Setting{"positions", "what is added to the inputs to mark their order"});
    visit(self.input_norm, Setting{"input_norm", "a layer norm after the positions are added"});
    visit(self.max_positions, Setting{"max_positions", "the longest sequence, with its end token", 2, 1e6});
    visit(self.tie_embeddings, Setting{"tie_embeddings", "one table for source, target and output"});
    visit(self.activation, Setting{"activation", "inside FFN"});
    visit(self.attention_activation, Setting{"attention_activation", "before the output projection of attention"});
    visit(self.reach, Setting{"reach", "the furthest offset that DMAN tells apart", 1, 1e6});
    visit(self.ccan_window, Setting{"ccan_window", "how far CCAN looks to each side of the best source word", 0, 1e6});
    visit(self.dropout, Setting{"dropout", "on the inputs and on each sublayer's output", 0, below_one});
    visit(self.attention_dropout, Setting{"attention_dropout", "on the attention weights", 0, below_one});
    visit(self.inner_dropout, Setting{"inner_dropout", "after FFN's activation", 0, below_one});
  }

  void check() const {
    detail::check_ranges(*this);
    detail::require(dim % heads == 0, "setting heads is ", heads, ", which does not divide dim ", dim);
  }

  friend bool operator==(const ModelConfig&, const ModelConfig&) = default;
};

}  // namespace maskattn
