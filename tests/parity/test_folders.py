"""Each key of a folder against the transformers of this interpreter, which also writes the folder."""

import json
import unittest

import ours
import torch
from folders import FAMILIES, IS_5, SOURCES, TINY, FolderTest, add_tensors, read_json, set_keys
from theirs import Reference
from transformers import AutoConfig, AutoModelForSeq2SeqLM


class Folders(FolderTest):
    def test_saved_by_4_and_by_this_version(self) -> None:
        for family in FAMILIES:
            for folder in (self.copy(family), self.saved(family)):
                with self.subTest(family=family, by=read_json(folder / "config.json")["transformers_version"]):
                    set_keys(folder / "generation_config.json", max_length=16)
                    self.assert_same_logits(folder)
                    self.assert_same_outputs(folder)

    def test_untied_tables(self) -> None:
        untied = {"tie_word_embeddings": False}
        apart = {"share_encoder_decoder_embeddings": False}
        cases = [("t5", untied), ("marian", untied), ("marian", apart), ("marian", untied | apart)]
        if IS_5:  # 4 cannot load the untied BART that it saves
            cases.append(("bart", untied))
        for family, keys in cases:
            with self.subTest(family=family, **keys):
                source = self.copy(family)
                set_keys(source / "config.json", **keys)
                model = AutoModelForSeq2SeqLM.from_config(AutoConfig.from_pretrained(source), dtype=torch.float32)
                self.assert_same_logits(self.save(model, family))

    def test_stored_tables_that_differ(self) -> None:
        for family in FAMILIES:
            root = "" if family in ("t5", "flan") else "model."
            embeddings = [f"{root}{side}.embed_tokens.weight" for side in ("encoder", "decoder")]
            for names in (["lm_head.weight"], embeddings[1:], [*embeddings, "lm_head.weight"]):
                with self.subTest(family=family, names=names):
                    folder = self.saved(family)
                    size = read_json(folder / "config.json")["vocab_size"]
                    add_tensors(folder, {name: 0.3 * torch.randn(size, 16) for name in names})
                    self.assert_same_logits(folder)

    def test_scale_decoder_outputs(self) -> None:
        for family, scaled in (("t5", False), ("flan", True)):
            with self.subTest(family=family):
                folder = self.saved(family)
                set_keys(folder / "config.json", scale_decoder_outputs=scaled)
                self.assert_same_logits(folder)

    def test_stored_positions(self) -> None:
        for sides in (["encoder"], ["encoder", "decoder"]):
            with self.subTest(sides=sides):
                folder = self.saved("marian")
                add_tensors(folder, {f"model.{side}.embed_positions.weight": torch.randn(1024, 16) for side in sides})
                self.assert_same_logits(folder)

    def test_transformers_weights(self) -> None:
        folder = self.saved("t5")
        (folder / "other.safetensors").write_bytes((folder / "model.safetensors").read_bytes())
        add_tensors(folder, {"decoder.final_layer_norm.weight": torch.zeros(16)})
        set_keys(folder / "config.json", transformers_weights="other.safetensors")
        self.assert_same_logits(folder)

    def test_generation_config_replaces_the_search_of_config(self) -> None:
        folder = self.saved("t5")
        set_keys(folder / "config.json", num_beams=3, min_length=12, no_repeat_ngram_size=2, max_length=14)
        set_keys(folder / "generation_config.json", max_length=16, _from_model_config=False)
        self.assert_same_outputs(folder)
        (folder / "generation_config.json").unlink()
        self.assert_same_outputs(folder)

    def test_list_of_end_tokens(self) -> None:
        """The model's own end token closes the source, wherever it stands in the list."""
        folder = self.saved("t5")
        set_keys(folder / "generation_config.json", eos_token_id=[114, 1], max_length=16)
        self.assert_same_logits(folder)
        self.assert_same_outputs(folder)


class Export(FolderTest):
    def exported(self, model: object) -> Reference:
        folder = self.new_folder()
        ours.program("export", model, "--out", folder)
        _, loading = AutoModelForSeq2SeqLM.from_pretrained(folder, output_loading_info=True)
        self.assertFalse(any(loading.values()), loading)
        reference = Reference(folder)
        reference.model.save_pretrained(self.new_folder())  # which refuses a search that contradicts itself
        self.assert_same_logits(model, reference)
        self.assert_same_logits(folder, reference)
        return reference

    def test_fine_tuned(self) -> None:
        data = self.new_folder() / "pairs.tsv"
        data.write_text("".join(f"{source}\t{source[:9]}\n" for source in SOURCES), encoding="utf-8")
        for family in FAMILIES:
            with self.subTest(family=family):
                tuned = self.new_folder()
                flags = ["--steps", 3, "--set", "rate=1e-2", "--set", "max_length=12", "--set", "beam=2"]
                ours.program("train", "--init", self.copy(family), "--data", data, "--out", tuned, *flags)
                theirs = [output["ids"] for output in self.exported(tuned).generate(SOURCES)]
                self.assertEqual([output["ids"] for output in ours.generate(str(tuned), SOURCES)], theirs)

    def test_tokenizer_as_5_saves_it(self) -> None:
        folder = self.copy("flan")
        file = folder / "tokenizer_config.json"
        settings = read_json(file) | {"add_prefix_space": True}
        settings["extra_special_tokens"] = settings.pop("additional_special_tokens")
        file.write_text(json.dumps(settings), encoding="utf-8")
        self.assertIn("<extra_id_1>", self.exported(folder).tokenizer.all_special_tokens)

    def test_tasks(self) -> None:
        config = self.exported(TINY / "t5").model.config
        self.assertEqual(config.task_specific_params, read_json(TINY / "t5" / "config.json")["task_specific_params"])

    def test_tables_of_their_own(self) -> None:
        embeddings = [f"model.{side}.embed_tokens.weight" for side in ("encoder", "decoder")]
        cases = [(family, ["lm_head.weight"]) for family in ("t5", "bart", "marian")]
        for family, names in [*cases, ("bart", embeddings), ("marian", embeddings)]:
            with self.subTest(family=family, names=names):
                folder = self.copy(family)
                set_keys(folder / "config.json", transformers_version="5.0.0")
                size = read_json(folder / "config.json")["vocab_size"]
                add_tensors(folder, {name: 0.3 * torch.randn(size, 16) for name in names})
                self.exported(folder)

    def test_t5_that_is_tied_but_not_scaled(self) -> None:
        folder = self.copy("t5")
        set_keys(folder / "config.json", transformers_version="5.0.0", scale_decoder_outputs=False)
        self.exported(folder)

    def test_stored_positions(self) -> None:
        folder = self.copy("marian")
        add_tensors(folder, {"model.decoder.embed_positions.weight": torch.randn(1024, 16)})
        self.exported(folder)

    def test_merged_adapter(self) -> None:
        folder = self.copy("bart")
        for file in (TINY / "bart-lora").glob("adapter_*"):
            (folder / file.name).write_bytes(file.read_bytes())
        self.exported(folder)


if __name__ == "__main__":
    unittest.main()
