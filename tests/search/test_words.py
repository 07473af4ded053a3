"""Lexicons, hotwords, letter case and scripts."""

import string

import pytest

from ctcasr import CtcasrError, Decoder
from ctcasr.formats.word_lists import read_hotwords, read_keywords, read_lexicon

LABELS = ["_", " ", *string.ascii_lowercase, "'"]
CAP = ["c", "a", {"t": 0.3, "p": 0.7}]


@pytest.mark.parametrize(
    "text",
    [
        "new\nyork\ndon't\n",
        "\ufeffnew \r\n\r\nyork\r\ndon't",
        "# places\nnew york\ndon't\n",
        "new, york, don't\n",
        "new\t31\nyork\t2\ndon't\t1\n",
        'My words\nword;count\n"new";"3,1"\n"york";2\n"don\'t";1\n;\n',
        "new,3.1E+04,checked\nyork,2,\ndon't,1,\n",
        "  31 new\n   2 york\n   1 don't\n",
        ";;; CMU\nnew  N UW1\nnew(2)  N Y UW1\nyork  Y AO1 R K\ndon't  D OW1 N T\n",
        "new 1.0 n_B uw_E\nyork 0.5 y_B ao_I r_I k_E\ndon't 1.0 d_B ow_I n_E\n",
        "new\tn e w |\nyork\ty o r k |\ndon't\td o n ' t |\n",
        "new ▁n ew\nyork ▁y or k\ndon't ▁don ' t\n",
        "<unk> SPN\nnew n uw\nyork y ao r k\ndon't d ow n t\n",
        "new\tn j uː\nyork\tj ɔː k\ndon't\td əʊ n t\n",
        "word,count\nnew,3\nyork,2\ndon't,1\nTotal,6\n",
        "new\t3\nyork\t2\ndon't\t1\ntotal\t6\n",
        "new 3\nyork 2\ndon't 1\nTotal 6\n",
        "Places,,\n,,\nid,Word,notes\n1,new,checked\n2,york,\n3,don't,fine\n",
        "new|3\nyork|2\ndon't|1\n",
    ],
)
def test_lexicon_files(tmp_path, text):
    (path := tmp_path / "words.txt").write_bytes(text.encode())
    assert set(read_lexicon(path)) == {"new", "york", "don't"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("hello, is, a, of\n", "hello is a of"),
        ("hello is a of\n", "hello is a of"),
        ("go to it\nset it up\nturn it on\n", "go to it set it up turn it on"),
        ("a b c\nd e f\n", "a b c d e f"),
        ("channel 1\n", "channel 1"),
        ("mute\nchannel 1\nchannel 2\n", "mute channel 1 channel 2"),
        ("channel 1\nvolume 2\ngate 3\nstop\n", "channel 1 volume 2 gate 3 stop"),
        ("channel 1,5\nchannel 2,3\n", "channel 1 channel 2"),
        ("the\t9\n1990\t4\nsum\t3\ntotal\t2\n", "the 1990 sum total"),
        ('"quote  K W OW1 T\nend  EH1 N D\n', "quote end"),
        ("yes\nno\ntotal\n", "yes no total"),
        ("1,000\n2,000\n", "1,000 2,000"),
    ],
)
def test_a_lexicon_loses_no_word_that_looks_like_a_phone_or_a_count(tmp_path, text, words):
    (path := tmp_path / "words.txt").write_text(text, encoding="utf-8")
    assert read_lexicon(path) == words.split()


def test_numbers_that_may_be_counts_or_words_get_a_warning(tmp_path, caplog):
    (path := tmp_path / "words.txt").write_text("channel 1\nvolume 5\n")
    assert read_lexicon(path) == ["channel", "1", "volume", "5"]
    assert "read as words" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "New York\nSiobhan = shiv awn | shivon\n",
        "# names\r\n\r\nNew York \r\nSiobhan = shiv awn, shivon",
        "Hotwords\nNew York\nSiobhan = shiv awn | shivon\n",
        'Names;;\nTerm;Sounds like;Notes\n"New York";;a city\nSiobhan;shiv awn | shivon;\n',
        "weight\tword\tspoken\n2\tNew York\n1\tSiobhan\tshiv awn | shivon\n",
    ],
)
def test_hotword_files(tmp_path, text):
    (path := tmp_path / "names.txt").write_bytes(text.encode())
    assert read_hotwords(path) == ["New York", "Siobhan = shiv awn | shivon"]


def test_keywords_that_look_like_a_heading_or_a_comment_are_kept(tmp_path):
    (path := tmp_path / "terms.txt").write_text("token\n# a comment\n#metoo\nledger\n")
    assert read_keywords(path) == ["token", "#metoo", "ledger"]


@pytest.mark.parametrize(("text", "message"), [("\n", "no hotwords"), ("Zoe,zo ee\nAl,owl\n", "two columns")])
def test_an_empty_or_ambiguous_hotword_file_is_refused(tmp_path, text, message):
    (path := tmp_path / "names.txt").write_text(text)
    with pytest.raises(CtcasrError, match=message):
        read_hotwords(path)


def test_an_empty_lexicon_is_refused(tmp_path):
    (path := tmp_path / "words.txt").write_text("\n")
    with pytest.raises(CtcasrError, match="words.txt has no words"):
        read_lexicon(path)


def test_a_lexicon_closes_the_vocabulary(frames, unigram_lm):
    matrix = frames(LABELS, CAP)
    assert Decoder(LABELS, lexicon=["CAT", "dog"]).decode(matrix).text == "cat"
    assert Decoder(LABELS, lexicon=["cat"], lm=unigram_lm({"cap": -1})).decode(matrix).text == "cat"
    assert Decoder(LABELS, lexicon=["1", "on"]).decode(frames(LABELS, "one")).text == "one"
    assert Decoder(LABELS, lexicon=["cat"], hotwords=["cap"]).decode(matrix).text == "cap"


@pytest.mark.parametrize("noise", [1e-6, 1e-12])
def test_a_word_outside_the_lexicon_does_not_cost_the_rest(frames, noise):
    decoder = Decoder(LABELS, lexicon=["the", "xylophone", "sat", "on", "mat"], beam=4)
    text = decoder.decode(frames(LABELS, "the xyl sat on the mat xylo", noise)).text
    assert text.startswith("the ")
    assert "on the mat" in text


def test_an_unfinished_hotword_earns_nothing(frames):
    matrix, plain = frames(LABELS, "card", noise=1e-12), Decoder(LABELS, beam=2)
    best = plain.with_options(hotwords=["carton"], hotword_weight=20).decode(matrix)
    assert (best.text, best.score) == ("card", pytest.approx(plain.decode(matrix).score, abs=1e-6))


def test_a_phrase_is_favoured_only_as_a_whole(frames):
    decoder, new = Decoder(LABELS, hotwords="New  York"), ["n", {"e": 0.3, "o": 0.7}, "w"]
    assert decoder.decode(frames(LABELS, [*new, *" york"])).text == "New York"
    assert decoder.decode(frames(LABELS, [*new, *" then"])).text == "now then"


def test_a_hotword_that_the_lm_lacks(frames, unigram_lm):
    decoder = Decoder(LABELS, lm=unigram_lm({"mullion": -4, "the": -1}))
    matrix = frames(LABELS, ["m", {"u": 0.6, "i": 0.4}, *"ll", {"i": 0.6, "_": 0.4}, *"on"])
    assert decoder.decode(matrix).text == "mullion"
    assert decoder.with_options(hotwords=["Millon"]).decode(matrix).text == "Millon"


@pytest.mark.parametrize(
    ("hotword", "spoken"),
    [
        ("Zoë’s Wi-Fi!", "zoe's wi fi"),
        ("Wi-Fi", "wifi"),
        ("R2D2", "r two d two"),
        ("P3-Quattro", "p three quattro"),
        ("911", "nine one one"),
        ("C++", "c plus plus"),
        ("Siobhan = shiv awn | shivon", "shivon"),
    ],
)
def test_a_hotword_is_found_as_spoken_and_written_as_typed(frames, hotword, spoken):
    matrix = frames(LABELS, [*"c a ", *spoken[:-1], {spoken[-1]: 0.3, "x": 0.7}, *" b"])
    best = Decoder(LABELS, hotwords=[hotword]).decode(matrix)
    assert best.text == f"c a {hotword.partition(' =')[0]} b"
    assert (best.words[2].start, best.words[-2].end) == (8, 7 + 2 * len(spoken))


def test_a_hotword_that_cannot_be_spelled_is_reported(caplog):
    Decoder(LABELS, hotwords={"東京3": [], "Москва": "moscow"})
    assert "'東京3', which" in caplog.text and "Москва" not in caplog.text


def test_a_stream_holds_back_the_start_of_a_phrase(frames):
    stream, taken = Decoder(LABELS, hotwords=["New York City"]).begin(), []
    for row in frames(LABELS, "a new york city and a new york way"):
        stream.feed(row[None])
        taken += stream.take()
    assert len(taken) >= 6
    assert (
        " ".join(span.word for span in (*taken, *stream.finish().words))
        == "a New York City and a new york way"
    )


@pytest.mark.parametrize("lm_case", [str.lower, str.upper, str.title])
@pytest.mark.parametrize("label_case", [str.lower, str.upper])
def test_letter_case_may_differ(frames, unigram_lm, lm_case, label_case):
    decoder = Decoder([label_case(label) for label in LABELS], lm=unigram_lm({lm_case("cat"): -1}))
    assert decoder.decode(frames(LABELS, CAP)).text == label_case("cat")


def test_capitals_and_punctuation_pass_a_plain_lm(frames, unigram_lm):
    labels = [*LABELS, "C", ","]
    best = Decoder(labels, lm=unigram_lm({"cat": -1})).decode(frames(labels, ["C", *CAP[1:], ","]))
    assert (best.text, best.lm) == ("Cat,", pytest.approx(-4.60517))


def test_scripts_without_spaces(frames, unigram_lm):
    labels = ["_", "|", *"今天气汽好"]
    matrix = frames(labels, ["今", "天", {"气": 0.3, "汽": 0.7}, "好"])
    lm = unigram_lm(dict.fromkeys(labels[2:], -2), ["-0.1\t天 气"])
    assert Decoder(labels, lm=lm).decode(matrix).text == "今天气好"
    assert Decoder(labels, hotwords=["天气"]).decode(matrix).text == "今天气好"
    assert Decoder(labels).decode(matrix).text == "今天汽好"


def test_an_lm_in_another_script_is_refused(unigram_lm):
    with pytest.raises(CtcasrError, match="words.arpa has no word"):
        Decoder(LABELS, lm=unigram_lm({"день": -1}))


@pytest.mark.parametrize(
    "text",
    [
        "New York\nSiobhan = shiv awn | shivon\n",
        "Siobhan = shiv awn, shivon\nNew York\n",
        "Our names\n\nHot words:\nNew York\nSiobhan\n",
        "Name,Sounds like\nNew York,\nSiobhan,shiv awn\n",
        "Made on;Monday\n\nname;Keyword\ncity;New York\nname;Keyword\nperson;Siobhan\n",
        "phrase,weight\nNew York,2\nSubtotal,2\nSiobhan,1\nTotal,3\n",
        "New York\t2\nSiobhan\t1,5\nTotal\t3,5\nAverage\t1,75\n",
    ],
)
def test_one_file_serves_as_hotwords_and_as_keywords(tmp_path, text):
    (path := tmp_path / "names.txt").write_text(text)
    assert sorted(read_keywords(path)) == ["New York", "Siobhan"]
    assert [entry.partition(" =")[0] for entry in read_hotwords(path)] == read_keywords(path)
