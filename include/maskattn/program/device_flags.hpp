// The flags that say where a subcommand computes, and in which precision.
#pragma once

#include <CLI/CLI.hpp>
#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/pipeline/any_model.hpp"
#include "maskattn/program/usage.hpp"

namespace maskattn::detail::cli {

class DeviceFlags {
 public:
  /// `hosts` is null unless a launcher has started several processes.
  DeviceFlags(ProgramDevice cpu, ProgramDevice cuda, std::unique_ptr<Ranks>& hosts)
      : cpu_(std::move(cpu)), cuda_(std::move(cuda)), hosts_(hosts) {}

  void declare(CLI::App& command) {
    static constexpr auto precisions = names(Precision{});
    command.add_option("--device", name_, "Where to compute")
        ->check(CLI::IsMember({"cpu", "cuda"}))
        ->capture_default_str();
    const auto set_precision = [this](const std::string& word) {
      precision_ = static_cast<Precision>(std::ranges::find(precisions, word) - precisions.begin());
    };
    command
        .add_option_function<std::string>(
            "--precision", set_precision,
            "Of matrix products; tf32 is for a GPU, and int8 for a trained model on the CPU")
        ->check(CLI::IsMember(std::vector<std::string>(precisions.begin(), precisions.end())))
        ->default_str("fp32");
  }

  /// To check settings by. It needs no GPU, so that wrong usage is reported before a missing one.
  const ProgramDevice& chosen() const { return name_ == "cuda" && cuda_ ? cuda_ : cpu_; }

  void check_trains() const {
    if (precision_ != Precision::int8) return;
    throw UsageError("--precision int8 cannot train. Train in fp32 or bf16; the model then generates in any precision");
  }

  /// The device, ready to compute. Throws if it is absent.
  ProgramDevice open() {
    if (name_ == "cuda" && precision_ == Precision::int8) throw UsageError("--precision int8 needs --device cpu");
    if (name_ == "cpu" && precision_ == Precision::tf32) throw UsageError("--precision tf32 needs --device cuda");
    require(name_ == "cpu" || static_cast<bool>(cuda_),
            "this program was built without CUDA. Build maskattn with the preset cuda, or -DMASKATTN_CUDA=ON; "
            "in a program of your own, give run_program a cuda_device");
    ProgramDevice device = chosen();
    device.precision = precision_;
    const ProgramDevice::Opened opened = device.open(precision_, hosts_.get());
    if (!opened.hardware.empty()) print_note(opened.hardware);
    if (!opened.warning.empty() && place_of(hosts_.get()).rank == 0) print_note(opened.warning);
    gpus_ = opened.ranks;
    return device;
  }

  /// Once the device is open, the ranks that exchange its gradients. Null for a process that works alone.
  Ranks* ranks() const { return gpus_ ? gpus_.get() : hosts_.get(); }

  /// A command that only runs the model has no use for more than its precision.
  AnyModel load(const std::string& folder, Kept kept = Kept::rounded) {
    AnyModel model = load_on(open(), folder, kept);
    for (const std::string& warning : model.warnings) print_note(warning);
    return model;
  }

 private:
  ProgramDevice cpu_;
  ProgramDevice cuda_;
  const std::unique_ptr<Ranks>& hosts_;
  std::shared_ptr<Ranks> gpus_;
  std::string name_ = "cpu";
  Precision precision_ = Precision::fp32;
};

}  // namespace maskattn::detail::cli
