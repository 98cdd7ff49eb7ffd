"""Graph and label files as people save them."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.io import savemat

from eemc import read_graph, read_labels
from eemc.graph import as_graph
from eemc.io.fields import join_fields
from pymln.support.errors import MLNError

EDGES = {("ann", "bob"): 0.5, ("bob", "zoë"): 2.0, ("ann", "zoë"): 1.25}
LABELS = {"ann": ["red", "blue"], "bob": ["red"], "zoë": ["blue"]}


def saved(folder, content, name="a file.txt"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def edges_of(graph):
    upper = sparse.triu(graph.adjacency)
    return {tuple(sorted((graph.nodes[a], graph.nodes[b]))): w for a, b, w in zip(upper.row, upper.col, upper.data)}


@pytest.fixture
def graph():
    return as_graph(nx.Graph(list(EDGES)))


@pytest.mark.parametrize(
    "text",
    [
        "ann bob 0.5\nbob zoë 2\nzoë ann 1.25",
        "\ufeffann bob 0.5\r\n\r\n  bob\tzoë   2 \r\nzoë ann 1.25\r\n",
        "# by hand\n% too\nann bob 0.5 # close, friends\nbob zoë 2\nzoë ann 1.25\n",
        "```csv\r\nann,bob,0.5\r\nbob,zoë,2\r\nzoë,ann,1.25\r\n```\r\n",
        "ann bob 0,5\nbob zoë 2\nzoë ann 1,25\n",
        "ann, bob, 0.5\nbob, zoë, 2\nzoë, ann, 1.25\n",
        "Who knows whom;;\n;;\nSOURCE;Target;Weight\nann;bob;0,5\nbob;zoë;2\n;;\nzoë;ann;1,25\n",
        'sep=,\n"from","to","w"\n"ann","bob","0,5"\n"bob","zoë",2\n"zoë" ,"ann","1,25"\n',
        "who\twhom\tstrength\nann\tbob\t.5\nbob\tzoë\t2e0\nzoë\tann\t1.25\n",
        "Id,Weight,Target,Source,Type\n1,0.5,ann,bob,U\n2,2,bob,zoë,U\n3,1.25,zoë,ann,U\n",
        ",source,target,weight\n0,ann,bob,0.5\n1,bob,zoë,2\n2,zoë,ann,1.25\n",
        "ann bob {'weight': 0.5, 'kind': 'x'}\nbob zoë {'weight': 2, 'kind': 'y'}\nzoë ann {'weight': 1.25}\n",
        "ann bob 0.5\nbob ann 0.5\nbob zoë 1.5\nbob zoë 0.5\nzoë ann 1.25\n",
    ],
)
def test_weighted_edge_lists(tmp_path, text):
    graph = read_graph(saved(tmp_path, text))
    assert (sorted(graph.nodes), edges_of(graph)) == (["ann", "bob", "zoë"], EDGES)


@pytest.mark.parametrize("header", ["", "source target\n", "node1 node2\n", "u v\n", "My small graph\nfrom to\n"])
def test_repeats_loops_and_isolated_nodes(tmp_path, header):
    graph = read_graph(saved(tmp_path, header + "1 2\n2 1\n1 2\n2 2\n007\n7 2\n"))
    assert graph.nodes == ["1", "2", "007", "7"]
    assert edges_of(graph) == {("1", "2"): 1, ("2", "2"): 1, ("2", "7"): 1}


@pytest.mark.parametrize("text", ["from to\nto be\n", "node1 node2\nnode3 node4\n", "New York,Los Angeles\nRio,Oslo\n"])
def test_an_edge_that_looks_like_a_header_is_kept(tmp_path, text):
    assert len(edges_of(read_graph(saved(tmp_path, text)))) == 2


def test_a_first_line_that_may_be_a_header_is_pointed_out(tmp_path, caplog):
    read_graph(saved(tmp_path, "bait prey\nann bob\nbob zoë\n"))
    assert ":1:1: read as an edge" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a b 1\nb c heavy\n", ":2:5: expected a weight"),
        ("a b 1\nb c -1\n", ":2:5: expected a weight"),
        ("a b 1\nb c nan\n", ":2:5: expected a weight"),
        ("a b 1\nb c\n", ":2:1: this edge has no weight"),
        ("a;b;1,250\nb;c;2\n", ":1:5: 1,250 could be 1250 or 1.250"),
        ("a;b;1,5\nb;c;2.5\n", ":2:5: some weights have a decimal point"),
        ("a b c d\n", ":1:7: expected 'node node [weight]', found 4"),
        ('a b\nb "c\n', ":2:3: a quote must"),
        ("a,b\n,c\n", ":2:1: a node's name is empty"),
        ("a,b\nb,c\nc d\n", ":3:1: this line is not separated"),
        ("a #tag\n#tag b\n", ":2:1: this line reads as a comment"),
        ("a b\n".encode("utf-16"), ":1:1: this is not UTF-8"),
        ("a b 1e308\nb c 1e308\n", ": the largest edge weight must be"),
        ("# nothing\n", ": found no edges"),
    ],
)
def test_bad_edge_lists_are_located(tmp_path, text, message):
    path = saved(tmp_path, text)
    with pytest.raises(MLNError) as caught:
        read_graph(path)
    assert str(caught.value).startswith(f"{path}{message}")


@pytest.mark.parametrize(
    "text",
    [
        "ann red blue\nbob red\nzoë blue",
        "\ufeffann red\r\nbob\tred \r\n\r\nann blue\r\nann red\r\nzoë blue\r\n",
        "Colours, 2024;;\n;;\nPerson;Label 1;Label 2\nann;red;blue\nbob;red;\nzoë;;blue\n",
        'id,colour\n"ann","red"\nann, blue\nbob,red\nzoë,blue\ncat,\n',
        "Tag,Checked,Who\nred,yes,ann\nblue,,ann\nred,no,bob\nblue,no,zoë\n",
        ",label\nann,red\nann,blue\nbob,red\nzoë,blue\n",
        "node label\nann red blue\nbob red\nzoë blue\n",
        ",node,label\n0,ann,red\n1,ann,blue\n2,bob,red\n3,zoë,blue\n",
    ],
)
def test_label_files(tmp_path, graph, text):
    assert read_labels(saved(tmp_path, text), graph) == LABELS


def test_a_labelled_node_without_edges_is_not_a_header(tmp_path, graph):
    assert read_labels(saved(tmp_path, "cat red\nann red\n"), graph) == {"cat": ["red"], "ann": ["red"]}


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("ann red,blue\nbob red\nzoë blue\n", "'red,blue' is read as one label"),
        ("ann\tred blue\nbob\tred\nzoë\tblue\n", "'red blue' is read as one label"),
        ("ann Red\nbob red\n", "are read as different labels"),
    ],
)
def test_doubtful_labels_are_pointed_out(tmp_path, graph, caplog, text, warning):
    read_labels(saved(tmp_path, text), graph)
    assert warning in caplog.text


def test_files_written_by_networkx_and_pandas(tmp_path):
    club = nx.relabel_nodes(nx.karate_club_graph(), str)
    nx.write_edgelist(club, tmp_path / "networkx")
    nx.to_pandas_edgelist(club).to_csv(tmp_path / "pandas")
    pd.DataFrame(club.nodes(data="club"), columns=["member", "label"]).to_csv(tmp_path / "labels", index=False)
    for name in ("networkx", "pandas"):
        assert edges_of(read_graph(tmp_path / name)) == edges_of(as_graph(club))
    assert read_labels(tmp_path / "labels", as_graph(club)) == {node: [side] for node, side in club.nodes(data="club")}


def test_matlab_files(tmp_path):
    path = tmp_path / "graph.MAT"
    savemat(path, {"network": sparse.csc_array([[0, 2, 0], [0, 0, 0], [0, 0, 1]]), "group": [[1, 1], [0, 0], [0, 1]]})
    graph = read_graph(path)
    assert edges_of(graph) == {("0", "1"): 2, ("2", "2"): 1}
    assert read_labels(path, graph) == {"0": ["0", "1"], "2": ["1"]}
    path.write_bytes(path.read_bytes()[:150])
    with pytest.raises(MLNError, match="cannot read this as a MATLAB file"):
        read_graph(path)
    savemat(path, {"network": np.ones((2, 3))})
    with pytest.raises(MLNError, match=r"graph\.MAT: an adjacency matrix must be square"):
        read_graph(path)


NAMES = st.text(st.sampled_from("ab1 \t,;\"'#%{}é=\\"), min_size=1).filter(lambda name: name == name.strip())


@settings(deadline=None, derandomize=True, database=None)
@given(st.dictionaries(NAMES, st.lists(NAMES, min_size=1, max_size=3, unique=True), min_size=1, max_size=4))
@example({"1 1": [";1"]})
def test_written_labels_read_back(tmp_path_factory, labels):
    text = "\n".join(join_fields([node, *names]) for node, names in labels.items())
    assert read_labels(saved(tmp_path_factory.getbasetemp(), text), as_graph(nx.empty_graph(labels))) == labels


@settings(deadline=None, derandomize=True, database=None, max_examples=200)
@given(st.lists(st.sampled_from([*' \t\n\n,;"#{}', "ann", "1", "1,5", "source", "target", "label"])).map("".join))
def test_any_text_is_read_or_refused_with_its_place(tmp_path_factory, text):
    path = saved(tmp_path_factory.getbasetemp(), text)
    for read in (lambda: read_graph(path).nodes, lambda: read_labels(path, as_graph(nx.Graph(list(EDGES))))):
        try:
            assert all(read())
        except MLNError as error:
            assert error.place.file == str(path)
