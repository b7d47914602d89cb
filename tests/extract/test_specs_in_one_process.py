import featurelang


def test_a_learnt_set_is_stored_under_its_own_specs_label(tmp_path):
    sentences = [[("Ada", "N"), ("left", "V")], [("Ada", "N"), ("ran", "V")], [("go", "V"), ("Ada", "N")]]
    for label in ("first", "second"):
        test = f"text(word in {{word where {label}=N}})"
        model = featurelang.train(f"data: columns(word, {label})\nlabel: {label}\n{test}[-1..1]", sentences)
        model.save(tmp_path / "model.flm")
        assert featurelang.load(tmp_path / "model.flm").predict(["Ada", "left"]) == ["N", "V"]
        assert [name for name in model.learnt.states if name.startswith("set of")] == [
            f"set of word where {label}=N"
        ]
