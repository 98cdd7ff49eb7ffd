"""Alchemy's command lines."""

import re
from math import exp
from pathlib import Path

import pytest

from pymln import MLN
from pymln.cli.arguments import Arguments, flags_of
from pymln.cli.flags import ACCEPTED, FLAGS, REFUSED, SWITCH

INFER = "infer -i m.mln -e e.db -q Q -r out"
LEARN = "learnwts -i m.mln -t train.db -ne Q -o out"
RESULT = "Q(A) 0.731059\nQ(B) 0.268941\n"
SHARED_FLAGS = """-m -a -p -ms -simtp -seed -lazy -lazyNoApprox -memLimit -mwsMaxSteps -tries -targetWt -heuristic
    -tabuLength -lazyLowState -burnMinSteps -burnMaxSteps -minSteps -maxSteps -maxSeconds -subInterval -numRuns -numSwap
    -numSolutions -saRatio -saTemperature -lateSa -numChains -delta -epsilonError -fracConverged -walksatType
    -samplesPerTest -i -cw -ow -queryEvidence """
ALCHEMYS_FLAGS = {
    "infer": """-e -r -q -f -bp -efbp -decision -outputNetwork -counts -breakHardClauses -testConvergence -convThresh
        -convIterations -lifted -explicitRep -useHC -useCT -hcCreateType -hcCreateNoise -noHC -lncIter -hybrid
        -propstdev -contSamples -PrintSamplePerIteration -SA -SAInterval -SATempDownRatio -MaxSeconds""",
    "learnwts": """-o -t -l -d -g -ne -multipleDatabases -noAddUnitClauses -priorMean -noPrior -priorStdDev -gMaxIter
        -gConvThresh -gNoEqualPredWt -dCG -dNewton -dVP -dNumIter -dMomentum -dMaxSec -dMaxMin -dMaxHour -dLearningRate
        -dNoPW -dInitWithLogOdds -dMwsMaxSubsequentSteps -cgLambda -cgMaxLambda -cgMinLLChange -cgNoPrecond -withEM
        -periodic -infer -lvg -ic -hard""",
}


@pytest.fixture(autouse=True)
def inputs(write):
    write(
        {
            "m.mln": "P(t)\nQ(t)\n2 P(x) => Q(x)\n-1 Q(x)",
            "e.db": "P(A)\n!P(B)",
            "train.db": "P(A) P(B) P(C) Q(A) Q(B) Q(D) !Q(E) !Q(F)",
        }
    )


@pytest.fixture
def output(pymln):
    def run(line):
        outcome = pymln(line)
        assert outcome.code == 0, outcome.err
        return Path("out").read_text()

    return run


def words_for(flag):
    return flag.name if flag.value == SWITCH else f"{flag.name} 1"


@pytest.mark.parametrize("command", ALCHEMYS_FLAGS)
def test_every_flag_of_alchemy_is_known(command):
    assert set((SHARED_FLAGS + ALCHEMYS_FLAGS[command]).split()) <= {flag.name for flag in flags_of(command)}


@pytest.mark.parametrize("line", [INFER, LEARN])
def test_accepted_flags_change_nothing(output, line):
    accepted = [words_for(flag) for flag in flags_of(line.split()[0]) if flag.fate == ACCEPTED]
    assert output(" ".join([line, *accepted])) == output(line)


@pytest.mark.parametrize("flag", [flag for flag in FLAGS if flag.fate == REFUSED], ids=lambda flag: flag.name)
def test_refused_flags_are_named(pymln, flag):
    command = flag.commands[0]
    refusal = f"pymln {command}: {flag.name} is refused. {flag.meaning}\n"
    assert pymln(f"{command} {words_for(flag)}") == (1, "", refusal)


@pytest.mark.parametrize(
    ("line", "keywords"),
    [
        ("infer -lazy", {"lazy": True}),
        ("infer -lazy Y -p 1 -queryEvidence tr", {"lazy": True, "sampler": "gibbs", "query_evidence": True}),
        ("infer -lazy OFF -p 0 -bp n -decision false", {}),
        ("infer -maxSteps -1 -minSteps -1 -maxSeconds -1 -memLimit -1 -burnMinSteps -1", {}),
        ("infer -seed -5 -memLimit 2 -maxSeconds 0", {"seed": -5, "memory": 2048}),
        ("infer -cw A,B -cw C -ow D", {"closed": ["A", "B", "C"], "open": ["D"]}),
        ("learnwts -d -g -gMaxIter 5 -dNumIter 7", {"generative": False, "iterations": 7}),
        ("learnwts -g -gMaxIter 5 -dNumIter 7", {"generative": True, "iterations": 5}),
        ("learnwts -dVP -dNewton -dCG", {"optimiser": "perceptron"}),
        ("learnwts -dNewton -dCG", {"optimiser": "newton"}),
        ("learnwts -dMaxSec 1 -dMaxMin 2 -dMaxHour 1", {"time_limit": 3721}),
        ("learnwts -priorMean -.5e1 -noPrior", {"prior_mean": -5, "prior": False}),
    ],
)
def test_what_flags_mean(line, keywords):
    command, *words = line.split()
    assert Arguments(command, "", flags_of(command), words).keywords() == keywords


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{INFER} -maxStep 5", "unknown flag -maxStep; did you mean -maxSteps?"),
        (f"{INFER} -MS", "unknown flag -MS; did you mean -ms?"),
        (f"{INFER} -ms o", "-ms: expected on or off, not 'o'"),
        (f"{INFER} -tries 0", "-tries must be at least 1, not 0"),
        (f"{INFER} -maxSeconds nan", "-maxSeconds must be a finite number"),
        (f"{INFER} -sampler best", "-sampler must be one of"),
        (f"{INFER} -cw Q", "Q cannot be closed (-cw) and also queried"),
        (f"{INFER} -cw P -ow P", "P cannot be closed (-cw) and also open"),
        (f"{INFER} -m -errors errors", "-errors is for probabilities"),
        (f"{INFER} -exact", "needs -m or -a"),
        (f"{INFER} -m -q 'Q(A)^Q(B)'", "a conjunction has a probability"),
        (f"{INFER} -e absent.db", "absent.db: No such file or directory"),
        (f"{INFER} -truth m.mln", "m.mln:1:3: a constant must start with a capital"),
        ("infer -i m.mln -r out", "-q or -f is needed"),
        ("learnwts -i m.mln -t train.db -o out -g -d", "needs the predicates to predict"),
        (f"{LEARN} -infer '-o other'", "pymln learnwts -infer: unknown flag -o"),
        (f"{LEARN} -infer '-tries 0'", "-tries must be at least 1"),
        (f"{LEARN} -sampler bp", "learning cannot use belief propagation"),
        (f"{LEARN} -multipleDatabases -i m.mln,m.mln", "one more for each database"),
        ("learnstruct -i m.mln -o out", "-t or -l is needed"),
        ("infr", "did you mean infer?"),
    ],
)
def test_bad_command_lines(pymln, line, message):
    outcome = pymln(line)
    assert message in outcome.err
    assert (outcome.code, outcome.out, Path("out").exists()) == (1, "", False)


@pytest.mark.parametrize(
    ("flags", "result"),
    [
        ("", RESULT),
        ("-m off", RESULT),
        ("-ms -m", "Q(A)\n"),
        ("-a -ms", "Q(A) 1\nQ(B) 0\n"),
        ("-q 'Q( A )^!Q(B); Q(x)'", f"Q(A) ^ !Q(B) {(1 + exp(-1)) ** -2:g}\n{RESULT}"),
        (
            "-q 'Q(A) v Q(B), forall x, y Q(x) <=> Q(y)'",
            f"Q(A) v Q(B) 0.803388\nFORALL x,y (Q(x) <=> Q(y)) 0.393224\n{RESULT}",
        ),
        ("-e train.db -queryEvidence", "".join(f"Q({x}) {0.731059 if x in 'AB' else 0.268941}\n" for x in "ABDEF")),
    ],
)
def test_result_files(output, flags, result):
    assert output(f"{INFER} {flags}") == result


@pytest.mark.parametrize("evidence", ["", "-e", "-e ''", "-e empty.db"])
def test_evidence_may_be_empty(write, output, evidence):
    write({"empty.db": "", "more.mln": "t = {A}"})
    assert output(f"infer -i m.mln,more.mln {evidence} -cw P -q Q -r out") == "Q(A) 0.268941\n"


def test_standard_errors(output):
    output(f"{INFER} -errors errors")
    assert Path("errors").read_text() == "Q(A) 0\nQ(B) 0\n"
    Path("m.mln").write_text("P(t)\nQ(t)\n2 Q(A) => Q(B)")
    output(f"{INFER} -errors errors -exactWidth 0 -precision 0.002")
    errors = dict(map(str.split, Path("errors").read_text().splitlines()))
    assert [0 < float(errors[atom]) <= 0.002 for atom in ("Q(A)", "Q(B)")] == [True, True]


def test_scores(write, pymln):
    write({"right.db": "Q(A)", "wrong.db": "Q(B) Q(Other)"})
    numbers = [re.findall(r"-?\d\.\d+", pymln(f"{INFER} -truth {name}.db").out) for name in ("right", "wrong")]
    assert numbers == [["1.0000", "1.0000", "-0.31326"], ["0.5000", "0.0000", "-1.31326"]]


def test_a_truth_without_the_predicate_gets_no_score(write, pymln):
    write({"other.db": "P(A)"})
    outcome = pymln(f"{INFER} -truth other.db")
    assert outcome.out.startswith("Q: no score") and "the truth has no true atom of Q" in outcome.err


def test_flags_inside_infer_reach_learning(output):
    sampled = output(f"{LEARN} -infer '-m -seed 3' -dNumIter 3")
    assert sampled == output(f"{LEARN} -m -seed 3 -dNumIter 3") != output(f"{LEARN} -dNumIter 3")


def test_separate_databases_with_constants_of_their_own(write, output):
    write(
        {
            "u.mln": "Q(t)",
            "one.mln": "t = {A, B, C}",
            "two.mln": "t = {A}",
            "data/one.db": "Q(A)",
            "data/two.db": "",
            "data/list": "one.db\r\n\r\ndata/two.db ",
        }
    )
    learned = output("learnwts -i u.mln,one.mln,two.mln -l data/list -multipleDatabases -ne Q -noPrior -o out")
    assert dict(MLN.parse(learned + "t = {Z}").infer(None, "Q")) == pytest.approx({"Q(Z)": 1 / 4}, abs=1e-4)


def test_the_demo(pymln):
    outcome = pymln("demo kept")
    shown = {atom: float(percent) / 100 for atom, percent in re.findall(r"(\w+\(\w+\)) +([\d.]+)%", outcome.out)}
    saved = {atom: float(p) for atom, p in map(str.split, Path("kept/smokers.result").read_text().splitlines())}
    assert shown == pytest.approx(saved, abs=1e-3)
    assert shown["Smokes(Bob)"] > shown["Smokes(Cleo)"]
    assert "the demo would replace this file" in pymln("demo kept").err
