// The sizes and choices that define a model.
#pragma once

#include <cmath>
#include <string>
#include <utility>

#include "maskattn/core/settings.hpp"
#include "maskattn/core/tokens.hpp"
#include "maskattn/layers/choices.hpp"
#include "maskattn/layers/head_config.hpp"
#include "maskattn/layers/names.hpp"
#include "maskattn/ops/rotary_options.hpp"

namespace maskattn {

namespace detail {

/// The text of `ModelConfig::stack`. It remembers being set, since a `Stack` overrules only the default.
class StackText : public std::string {
 public:
  StackText() : std::string(by_default), set_(false) {}
  StackText(std::string names) : std::string(std::move(names)) {}
  StackText(const char* names) : std::string(names) {}

  std::string& text() { return *this; }
  const std::string& text() const { return *this; }
  bool given() const { return !empty() && (set_ || text() != by_default); }

 private:
  static constexpr const char* by_default = "dman,san,ffn";

  bool set_ = true;
};

}  // namespace detail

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
  /// A string, "dman,san,ffn" by default, which `AnyStack` reads. A `Stack` writes its own names here, and refuses
  /// others.
  detail::StackText stack{};
  std::string decoder_stack{};
  bool input_norm = false;
  Index ccan_window = 9;

  // Where T5, BART and Marian differ from the above and from each other.
  Index head_dim = 0;
  NormKind norm_kind = NormKind::layer;
  double norm_epsilon = 1e-5;
  bool biases = true;
  bool gated = false;
  bool scale_scores = true;
  bool scale_embeddings = true;
  bool scale_output = false;
  bool tie_output = true;
  bool output_bias = false;
  Index buckets = 32;
  Index bucket_reach = 128;
  bool share_buckets = false;
  Token start_token = token::start;
  Token end_token = token::end;

  SublayerSettings sublayer_settings{};  ///< As in `{{"decay.start", 0.25}}`.
  bool final_dropout = false;

  // Newer forms of attention.
  Index key_heads = 0;
  bool qk_norm = false;
  bool output_gate = false;
  Index rotary_dim = 0;
  double rotary_base = 10000;
  RotaryScaling rotary_scaling = RotaryScaling::none;
  double rotary_factor = 1;
  Index rotary_original_length = 0;
  double rotary_slow_turns = 1;
  double rotary_fast_turns = 0;

  // Where BERT, RoBERTa, ModernBERT and Qwen2 differ from all the above.
  Index token_types = 0;
  Token padding_token = -1;
  bool norm_bias = true;
  bool first_norm = true;
  bool qkv_biases = false;
  double rotary_band_base = 0;
  HeadConfig head{};

  bool end_before_prompt = true;  ///< False in a pretrained language model.

  static void describe(auto& self, auto&& visit) {
    using detail::below_one;
    visit(self.stack.text(), Setting{"stack", "the sublayers of a block"});
    visit(self.decoder_stack,
          Setting{"decoder_stack", "the same for the decoder; empty follows stack, as far as a decoder can"});
    visit(self.layers, Setting{"layers", "blocks in the encoder", 1, 1024});
    visit(self.decoder_layers, Setting{"decoder_layers", "blocks in the decoder; 0 follows layers", 0, 1024});
    visit(self.dim, Setting{"dim", "model width", 1, 65536});
    visit(self.heads, Setting{"heads", "attention heads", 1, 1024});
    visit(self.ffn_dim, Setting{"ffn_dim", "inner width of FFN", 1, 262144});
    visit(self.vocabulary, Setting{"vocabulary", "tokens; a small corpus may yield fewer", 4, 1e7});
    visit(self.norm, Setting{"norm", "layer norm before each sublayer, or after its residual"});
    visit(self.positions,
          Setting{"positions", "what marks the inputs' order: a table that is added, or turns of q and k"});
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
    visit(self.final_dropout, Setting{"final_dropout", "dropout is on each side's last states too, as in T5"});
    visit(self.head_dim, Setting{"head_dim", "a head's width; 0 is dim / heads, which must be whole", 0, 65536});
    visit(self.norm_kind, Setting{"norm_kind", "rms has no mean and no bias"});
    visit(self.norm_epsilon, Setting{"norm_epsilon", "added to a norm's variance", 1e-30, 1});
    visit(self.biases, Setting{"biases", "in the sublayers' projections"});
    visit(self.gated, Setting{"gated", "FFN multiplies its activation by a second projection"});
    visit(self.scale_scores, Setting{"scale_scores", "divide q . k by the root of a head's width"});
    visit(self.scale_embeddings, Setting{"scale_embeddings", "multiply them by sqrt(dim)"});
    visit(self.scale_output, Setting{"scale_output", "divide the last states by sqrt(dim)"});
    visit(self.tie_output, Setting{"tie_output", "if false, tie_embeddings leaves out the output layer"});
    visit(self.output_bias, Setting{"output_bias", "add a bias to the logits"});
    visit(self.buckets, Setting{"buckets", "of the t5 sublayer's offsets", 4, 65536});
    visit(self.bucket_reach, Setting{"bucket_reach", "the offset from which all share a bucket", 3, 1e6});
    visit(self.share_buckets, Setting{"share_buckets", "the t5 sublayers of a side have one table"});
    visit(self.start_token, Setting{"start_token", "the id of the decoder's first input", 0, 1e7});
    visit(self.end_token, Setting{"end_token", "the id that closes a source and a target", 0, 1e7});
    visit(self.key_heads,
          Setting{"key_heads", "heads of keys and values, which must divide heads; 0 is heads", 0, 1024});
    visit(self.qk_norm, Setting{"qk_norm", "an RMS norm over each head of q and k"});
    visit(self.output_gate, Setting{"output_gate", "attention's output is multiplied by a sigmoid of a projection"});
    visit(self.rotary_dim, Setting{"rotary_dim", "columns of a head that rotary positions turn; 0 is all", 0, 65536});
    visit(self.rotary_base, Setting{"rotary_base", "pair i turns by base^(-2i / dim) for each position", 1, 1e12});
    visit(self.rotary_scaling, Setting{"rotary_scaling", "how to lower those frequencies for a longer context"});
    visit(self.rotary_factor, Setting{"rotary_factor", "how many times longer that context is", 1, 1e6});
    visit(self.rotary_original_length, Setting{"rotary_original_length", "for yarn and llama3: the context before"});
    visit(self.rotary_slow_turns, Setting{"rotary_slow_turns", "pairs with fewer turns in it are lowered in full"});
    visit(self.rotary_fast_turns,
          Setting{"rotary_fast_turns", "pairs with more turns in it stay; 0 is 32 for yarn and 4 for llama3"});
    visit(self.end_before_prompt,
          Setting{"end_before_prompt", "a language model reads the end token before each prompt"});
    visit(self.rotary_band_base, Setting{"rotary_band_base", "rotary_base for sman:N; 0 is the same", 0, 1e12});
    visit(self.token_types, Setting{"token_types", "embeddings that tell the texts of a pair apart", 0, 1024});
    visit(self.padding_token,
          Setting{"padding_token", "as in RoBERTa: this id is its own position, and the others' follow it", -1, 1e6});
    visit(self.norm_bias, Setting{"norm_bias", "a layer norm adds a bias"});
    visit(self.first_norm, Setting{"first_norm", "if false, attention in the first block has no norm"});
    visit(self.qkv_biases, Setting{"qkv_biases", "q, k and v have biases even if biases is false"});
    HeadConfig::describe(self.head, visit);
    visit(self.sublayer_settings, Setting{});
  }

  Index head_width() const { return head_dim > 0 ? head_dim : dim / heads; }

  /// The most tokens that a `TextEncoder` can read at once.
  Index longest_text() const { return max_positions - padding_token - 1; }

  bool has_rotary_positions() const {
    return positions == Positions::rotary || positions == Positions::rotary_adjacent;
  }

  /// Whether positions come from a table of `max_positions` rows.
  bool has_position_table() const { return positions != Positions::none && !has_rotary_positions(); }

  /// Of all sublayers, or of those whose mask is a band.
  RotaryOptions rotary_options(bool in_band = false) const {
    return {.pairing = positions == Positions::rotary_adjacent ? RotaryPairing::adjacent : RotaryPairing::halves,
            .dim = rotary_dim,
            .base = in_band && rotary_band_base > 0 ? rotary_band_base : rotary_base,
            .scaling = rotary_scaling,
            .factor = rotary_factor,
            .original_length = rotary_original_length,
            .slow_turns = rotary_slow_turns,
            .fast_turns = rotary_fast_turns};
  }

  void check() const {
    detail::check_ranges(*this);
    detail::require(head_dim > 0 || dim % heads == 0, "setting heads is ", heads, ", which does not divide dim ", dim);
    detail::require(key_heads == 0 || heads % key_heads == 0, "setting key_heads is ", key_heads,
                    ", which does not divide heads ", heads);
    if (has_rotary_positions()) detail::resolved(rotary_options(), head_width(), "setting rotary_");
    detail::require(start_token < vocabulary && end_token < vocabulary, "settings start_token and end_token are ",
                    start_token, " and ", end_token, ", but must be below the vocabulary's size, ", vocabulary);
    head.check(dim);
    check_size();
  }

  /// The number of the model's weights within a small factor, without making them.
  double rough_size() const {
    const auto width = static_cast<double>(dim);
    const auto of_block = [&](const std::string& list) {
      double total = 0;
      for (const std::string& name : list.empty() ? detail::Names() : detail::split_stack(list)) {
        const Index inner = head_dim > 0 ? heads * head_dim : dim;
        total += width * static_cast<double>(detail::mentions(name, "ffn") ? 2 * ffn_dim : 4 * inner);
      }
      return total;
    };
    return static_cast<double>(layers) * of_block(stack) +
           static_cast<double>(decoder_layers > 0 ? decoder_layers : layers) * of_block(decoder_stack) +
           width * static_cast<double>(vocabulary);
  }

  friend bool operator==(const ModelConfig&, const ModelConfig&) = default;

 private:
  void check_size() const {
    constexpr Index most_positions = Index{1} << 28;
    detail::require(!has_position_table() || max_positions * dim <= most_positions,
                    "settings max_positions and dim make a table of ", max_positions * dim, " numbers; the limit is ",
                    most_positions);
    constexpr double most_weights = 2e10;
    detail::require(rough_size() <= most_weights, "these settings make a model of about ",
                    std::llround(rough_size() / 1e9), " billion weights; the limit is 20 billion");
  }
};

namespace detail {

inline Markers markers_of(const ModelConfig& config) { return {config.start_token, config.end_token}; }

}  // namespace detail
}  // namespace maskattn
