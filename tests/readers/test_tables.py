"""Step tables, however a person or a spreadsheet saved them."""

import pandas
import pyarrow
import pytest

from eelma import EelmaError, load

from .samples import CHAT, PLAIN, openai_messages, pairs, save, table_rows

CLEAN = 'episode,step,observation,action,reward\n1,0,"a, b\nc",go,0.5\n1,1,d,,\n2,9,e,stay,-1\n2,10,f,,\n'


@pytest.fixture
def read(tmp_path):
    return lambda text, **options: load(save(tmp_path / "log.csv", text), **options)


@pytest.mark.parametrize(
    "text",
    [
        'episode;step;observation;action;reward\n1;0;"a, b\nc";go;0,5\n1;1;d;;\n2;9;e;stay;-1\n2;10;f;;\n',
        'Reward|ACTION|Obs|Step #|Episode ID\n50%|go|"a, b\nc"|0|1\nNA||d|1|1\n−1|stay|e|9|2\n||f|10|2\n',
        "episode,step,observation,action,reward\n"
        '2,10,f\n1,1,d,,\n2,9.0,e,stay,-1\n1,0,"a, b\nc",go,0.5\n1,1,d,,\n',
        "episode, step, observation, action, reward\n"
        '1, 0, "a, b\nc", go, 0.5\n1, 1, d, ,\n2, 9, e, stay, -1\n2, 10, f, ,\n',
        'Run of Monday,,,,\n"Notes: state, action",,,,\n\n' + CLEAN + ",,,,\nTotal,,,,-0.5\n",
        "sep=,\n" + CLEAN,
        f"```csv\n{CLEAN}```\n",
        CLEAN.replace("-1", "1-").replace("0.5", "\uff10\uff0e\uff15"),
        CLEAN.replace("\n1,", "\n1.0,") + "Total,20,,,-0.5\nExported on Monday\n",
        CLEAN.replace("reward\n", "reward,note,note\n-,-,,,-\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n2,9", "\n\n,,,,\nepisode,step,observation,action,reward\n2,9"),
        CLEAN.replace("\n1,1", "\n,1").replace("\n2,10", "\n,10"),
    ],
)
def test_reads_as_the_clean_file_does(read, text):
    clean = read(CLEAN)
    assert [(pairs(episode), episode.total_reward()) for episode in clean] == [
        ([("a, b\nc", "go"), ("d", None)], 0.5),
        ([("e", "stay"), ("f", None)], -1),
    ]
    assert read(text) == clean


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("0.5", '"1,234"'), "line 2: `reward` is '1,234', which may mean 1.234 or 1234"),
        (CLEAN.replace("-1", "bad"), "line 5: `reward` is 'bad'"),
        (CLEAN.replace("e,stay", "e, oh,stay"), "line 5: the row has 6 cells and the header has 5"),
        (CLEAN.replace(",d,", ',"d,'), "line 4: a quotation mark is not closed"),
        (CLEAN.replace("2,10", "2,9"), "line 6: step 9 of episode '2' differs from the same step at line 5"),
        (CLEAN.replace("2,10", "2,"), "line 6: `step` is ''"),
        (CLEAN.replace("reward", "Action"), "two columns called 'Action'"),
        ("seen,did\na,b\n", r"\(it has: seen, did\). Name them with --field"),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(EelmaError, match=message):
        read(text)


def test_options_name_the_columns(read):
    text = "who,size,game no,seen,did,pay\nx,7,1,a,go,\nx,7,1,b,,1\n"
    fields = {"episode": "Game No", "observation": "seen", "action": "did", "reward": "pay"}
    (episode,) = read(text, fields=fields, agent_by="who,size")
    assert (episode.agent, episode.id, episode.reward, pairs(episode)) == (
        "x, 7",
        "1",
        1,
        [("a", "go"), ("b", None)],
    )
    with pytest.raises(EelmaError, match="no column 'typo' for the task"):
        read(text, fields=fields | {"task": "typo"})


def test_which_comes_first(read):
    both = "action,observation\ngo,a\nstay,b\n"
    before, after = [("a", "go"), ("b", "stay")], [("(start)", "go"), ("a", "stay"), ("b", None)]
    assert (pairs(read(both)[0]), [notice.code for notice in read(both).warnings]) == (before, ["alignment"])
    for text, options, expected in [
        (both, {"observation": "before"}, before),
        (both, {"observation": "after"}, after),
        (both.replace("observation", "result"), {}, after),
        (both.replace("\n", "\n,first\n", 1), {}, [("first", "go"), *after[1:]]),
        ("state,action,next_state\na,go,b\nb,stay,c\n", {}, [*before, ("c", None)]),
    ]:
        log = read(text, **options)
        assert ([pairs(episode) for episode in log], log.warnings) == ([expected], [])


@pytest.mark.parametrize(
    "text",
    [
        "t,obs,action\n0,a,go\n1,b,\n0,c,go\n1,d,\n",
        "obs,action\na,go\nb,\nc,go\nd,\n",
        "obs,action,next_obs,done\na,go,b,True\nc,go,d,True\n",
        "task,obs,action\nx,a,go\ny,c,go\nx,b,\ny,d,\n",
        "episode,trial,step,obs,action\n1,0,0,a,go\n1,0,1,b,\n1,1,0,c,go\n1,1,1,d,\n",
        "episode,time,obs,action\n"
        "2,2025-01-01T00:03,d,\n1,2025-01-01T00:01,b,\n1,2025-01-01T00:00,a,go\n2,2025-01-01T00:02,c,go\n",
    ],
)
def test_where_episodes_end(read, text):
    assert [pairs(episode) for episode in read(text)] == [
        [("a", "go"), ("b", None)],
        [("c", "go"), ("d", None)],
    ]


@pytest.mark.parametrize(("reward", "total"), [(1, 1), (-1, -3)])
def test_a_reward_on_every_row_is_the_episodes_and_a_cost_is_each_steps(read, reward, total):
    (episode,) = read(f"obs,action,reward\na,go,{reward}\nb,go,{reward}\nc,,{reward}\n")
    assert episode.total_reward() == total


def test_long_cells_unquoted_tsv_and_a_cut_row(read):
    assert len(read(f"obs,action\n{'x' * 200_000},go\nb,\n")[0].steps[0].observation) == 200_000
    assert pairs(read('obs\taction\n"Hi" he said\tgo\nb\t\n')[0]) == [('"Hi" he said', "go"), ("b", None)]
    log = read(CLEAN + '3,0,"cut sho')
    assert (log, [notice.code for notice in log.warnings]) == (read(CLEAN), ["cut-line"])


def test_dataframes():
    frame = pandas.DataFrame(table_rows())
    for table in (
        frame,
        frame.set_index(["episode", "step"]),
        frame.convert_dtypes(),
        pyarrow.Table.from_pandas(frame),
    ):
        (episode,) = load(table)
        assert (episode.id, episode.total_reward(), pairs(episode)) == ("e", 0.5, PLAIN)


def test_tables_of_whole_conversations_or_of_messages(read, tmp_path):
    pandas.DataFrame({"model": ["m"], "messages": [openai_messages()]}).to_parquet(tmp_path / "chats.parquet")
    assert pairs(load(tmp_path / "chats.parquet")[0]) == CHAT
    assert pairs(read("session_id,role,content\ns,user,g\ns,assistant,a\ns,user,b\n")[0]) == [
        ("(start)", "a"),
        ("b", None),
    ]


def test_rows_in_json():
    rows = [{"run": 1, "turn": 1, "state": {"x": 2}}, {"run": 1, "turn": 0, "state": {"x": 1}, "action": 0}]
    assert pairs(load(rows)[0]) == [('{"x": 1}', "0"), ('{"x": 2}', None)]


def test_a_bare_trajectory_is_not_taken_for_swe_agents():
    record = {"trajectory": [{"observation": "a", "action": "go"}, {"observation": "b", "action": "stay"}]}
    log = load(record)
    assert (pairs(log[0]), log.warnings[0].code) == ([("a", "go"), ("b", "stay")], "alignment")
    assert pairs(load(record, observation="after")[0])[1] == ("a", "stay")


def codes(log):
    return [notice.code for notice in log.warnings]


def episodes_of(*rows, count=5):
    return "episode,action,observation\n" + "".join(f"{n},{row}\n" for n in range(count) for row in rows)


@pytest.mark.parametrize("odd", ["", "4,,Time is up\n", "5,go,a\n5,stay,b\n", "5,go,a\n5,,b\n", "4,none,c\n"])
@pytest.mark.parametrize("nothing", ["", "-", "None"])
def test_an_odd_row_does_not_flip_a_table(read, odd, nothing):
    after = read(episodes_of(f"{nothing},first", "go,a", "stay,b") + odd)
    before = read(episodes_of("go,first", "stay,a", f"{nothing},b") + odd)
    for log in (after, before):
        assert pairs(log[0])[:2] == [("first", "go"), ("a", "stay")]


@pytest.mark.parametrize("odd", ["4,,Time is up\n", "5,,first\n5,go,a\n"])
def test_an_odd_row_does_not_settle_what_a_table_leaves_open(read, odd):
    assert codes(read(episodes_of("go,a", "stay,b") + odd)) == ["alignment"]


@pytest.mark.parametrize("column", ["observation", "next_state"])
def test_a_field_of_one_row_does_not_replace_the_results(column):
    rows = [{"episode": 1, "action": f"go {n}", "result": f"room {n}"} for n in range(4)]
    log = load([*rows[:3], rows[3] | {column: "a remark"}])
    assert (pairs(log[0]), codes(log)) == (pairs(load(rows)[0]), ["alignment"])


def test_none_is_an_action_unless_it_stands_where_episodes_end(read):
    log = read("obs,action\na,go\nb,none\nc,pay\nd,\ne,null\nf,\n")
    assert ([len(episode.scored()) for episode in log], codes(log)) == ([3, 1], [])
    log = read("obs,action\na,go\nb,None\nc,go\nd,None\n")
    assert ([len(episode.scored()) for episode in log], codes(log)) == ([1, 1], ["episode-ends"])


def test_none_as_the_last_action_does_not_flip_a_table(read):
    assert pairs(read(episodes_of(",a", "none,b", count=1))[0]) == [("a", "none"), ("b", None)]


def test_opening_rows_part_episodes_that_have_no_ids(read):
    assert [pairs(episode) for episode in read("action,obs\n,a\ngo,b\n,c\ngo,d\n")] == [
        [("a", "go"), ("b", None)],
        [("c", "go"), ("d", None)],
    ]


def test_a_last_row_is_cut_if_it_alone_is_short_and_has_no_line_end(read):
    log = read(CLEAN + "2,11,half a wo")
    assert (log, codes(log)) == (read(CLEAN), ["cut-line"])
    for text in (CLEAN.rstrip(), CLEAN.replace(",,\n", "\n").rstrip(), CLEAN.replace("f,,", "f")):
        assert (read(text), codes(read(text))) == (read(CLEAN), [])
        assert read(text.replace("\n", "\r")) == read(CLEAN)


@pytest.mark.parametrize(
    "seen", [('"Hello', '5 ft 3"'), ('"Hi"', 'a 3" nail'), ('"a" or "b"', "c"), ('"', '"'), ("a", '"open')]
)
def test_quotation_marks_in_an_unquoted_tsv_are_text(read, seen):
    log = read(f"step\tobs\taction\n0\t{seen[0]}\tgo\n1\t{seen[1]}\tstay\n2\tend\t\n")
    assert (pairs(log[0]), codes(log)) == ([(seen[0], "go"), (seen[1], "stay"), ("end", None)], [])


@pytest.mark.parametrize(
    "seen", ['say "hi"', '"hi"', "two\nlines", "[1] list\n\t[2] item\n\t[3] item", "a\tb"]
)
def test_a_quoted_tsv(read, seen):
    frame = pandas.DataFrame({"obs": [seen, "end"], "action": ["go", None]})
    assert pairs(read(frame.to_csv(sep="\t", index=False))[0]) == [(seen, "go"), ("end", None)]


def test_an_indented_page_in_a_quoted_tsv_is_not_taken_for_rows(read):
    log = read('step\tobs\taction\n0\t"a\tb\n\tc\n\td"\tgo\n1\tend\t\n')
    assert pairs(log[0]) == [("a\tb\n\tc\n\td", "go"), ("end", None)]


def test_a_quotation_mark_that_swallows_rows_of_a_csv_is_pointed_out(read):
    assert codes(read('obs,action\n"Hello,go\n5 ft 3",stay\nend,\n')) == ["quotes"]


@pytest.mark.parametrize(
    ("column", "cells", "reward", "warned"),
    [
        ("success", (1, 1, 1), 1, False),
        ("success", (0, 0, 1), 1, False),
        ("success", (0, 1, 1), 1, True),
        ("success", (1, 0, 1), None, True),
        ("passed", (1, 1, 0), None, True),
        ("score", (0, 5, 9), 9, False),
        ("score", (5, 0, 3), 3, True),
    ],
)
def test_an_outcome_that_changes_within_an_episode(read, column, cells, reward, warned):
    text = f"obs,action,{column}\n" + "".join(f"a,go,{cell}\n" for cell in cells) + "b,,\n"
    log = read(text)
    assert (log[0].reward, codes(log)) == (reward, ["episode-reward"] * warned)
    told = read(text, fields={"reward": column})
    assert (told[0].reward, codes(told)) == (cells[-1], [])


def test_an_agent_whose_accent_is_saved_both_ways_is_one(read):
    log = read("agent,episode,obs,action\nZo\u00eb,1,a,\nZoe\u0308,2,b,\n")
    assert [episode.agent for episode in log] == ["Zo\u00eb"] * 2


def test_gymnasium_s_name_for_success(tmp_path):
    rows = "episode,observation,action,is_success\na,porch,go,\na,hall,,true\nb,porch,sit,\nb,porch,,false\n"
    assert [episode.reward for episode in load(save(tmp_path / "log.csv", rows))] == [1, 0]
