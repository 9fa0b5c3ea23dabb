import re


def said(result):
    return " ".join(result.stdout.split())


def test_selection_says_what_it_waits_for(cli):
    assert "give --horizon 0" in said(cli("replay in.jsonl --selection general"))
    assert "--horizon 0" not in said(cli("replay in.jsonl --selection general --horizon 0"))


def test_text_that_track_does_not_know_is_called_a_weak_guide(cli, write, speeches):
    foreign = [{"text": speech["text"][::-1]} for speech in speeches[:1000]]
    write("foreign.jsonl", speeches + foreign)
    assert "weak guide" in said(cli("replay foreign.jsonl --confounder governing"))
    assert "weak guide" not in said(cli("replay in.jsonl --confounder governing"))
    assert "weak guide" not in said(cli("replay foreign.jsonl --confounder governing --strategy backdoor"))


def test_repeats_and_corrections_are_told(cli, write, speeches):
    write("again.jsonl", [*speeches[:50], *speeches[:3], {"id": speeches[0]["id"], "label": "Other"}])
    text = said(cli("replay again.jsonl --time= --skip-repeats"))
    assert "1 labels differed from the one that their message had 1 of those came without the text" in text
    assert "count only once 3 messages came again, and got no prediction" in text


def test_the_files_that_were_written_are_named(cli):
    text = said(cli("replay in.jsonl --report page.html --save model.sadj"))
    assert text.endswith("is page.html The model is saved in model.sadj")


def test_the_worst_cells_that_are_named_are_those_of_the_scores(cli, write, speeches):
    """A cell of one message, which the model got wrong, is too small to count in either place."""
    odd = speeches[-1] | {"id": "odd", "governing": "speaker", "label": "Other"}
    write("odd.jsonl", [*speeches, odd])
    text = said(cli("replay odd.jsonl --confounder governing"))
    assert re.search(r"worst cell (0\S+) (0\S+)", text).groups() == tuple(re.findall(r"governing=\w+: (\S+) on", text))
    assert "governing=speaker:" not in text


def test_a_misspelt_class_is_pointed_out_unless_it_was_refused(cli, write):
    write("in.jsonl", [{"text": "some words", "label": label} for label in [*["good", "bad", "Good"] * 5, "good."]])
    assert "'good.' (1 label) looks like a misspelling of 'good'" in cli("replay in.jsonl").stdout
    assert "misspelling" not in cli("replay in.jsonl --classes good,bad").stdout
