"""The one table of flags: what each does, which commands take it, and the API keyword that it sets."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from pymln.inference.options import DEFAULT_WIDTH, SAMPLERS
from pymln.learning.options import (
    DISCRIMINATIVE_MIN_GAIN,
    DISCRIMINATIVE_STDDEV,
    GENERATIVE_ITERATIONS,
    GENERATIVE_MIN_GAIN,
    GENERATIVE_STDDEV,
    LEARNING_WIDTH,
    LearningOptions,
)
from pymln.structure.options import StructureOptions
from pymln.support.memory import USABLE_SHARE
from pymln.support.settings import as_typed

INFER, LEARN, BOTH = ("infer",), ("learnwts",), ("infer", "learnwts")
STRUCTURE, LIFTED = ("learnstruct",), ("liftedinfer",)
LIFTED_RESULT = "result.dat"
SWITCH, NAMES, TEXT = "[on|off]", "A,B", "TEXT"
ACTS, ACCEPTED, REFUSED = "acts", "accepted", "refused"


class Flag(NamedTuple):
    name: str
    value: str  # SWITCH, NAMES, or a word for --help; N and X are read as a whole number and as any number
    commands: tuple[str, ...]
    meaning: str
    keyword: str = ""  # of the Python API; flags without one are read by the command itself
    sets: object = True  # what a switch gives its keyword
    fate: str = ACTS
    may_be_bare: bool = False  # NAMES that may be left out
    repeats: bool = False  # each use adds a value to a list
    unset_if: Callable[[float], bool] | None = None  # the values that stand for the default
    unit: int = 1  # in the keyword's units
    adds: bool = False  # to what other flags give the keyword
    generative: bool | None = None  # if it counts for one kind of learning only


def _negative(value: float) -> bool:
    """Alchemy spells "no limit" as -1."""
    return value < 0


def _not_positive(value: float) -> bool:
    """For time, Alchemy also spells "no limit" as 0."""
    return value <= 0


def _option(name: str, value: str, commands: tuple[str, ...], meaning: str, keyword: str) -> Flag:
    """A flag whose `meaning` has `{}` where its keyword's default goes."""
    default = getattr(StructureOptions if commands == STRUCTURE else LearningOptions, keyword)
    return Flag(name, value, commands, meaning.format(as_typed(default)), keyword)


def _time_limit(name: str, meaning: str, seconds: int) -> Flag:
    return Flag(name, "X", LEARN, meaning, "time_limit", unset_if=_not_positive, unit=seconds, adds=True)


def _idle(fate: str, why: str, commands: tuple[str, ...], flags: str) -> list[Flag]:
    """`flags` are written `-name` for a switch and `-name=VALUE` otherwise."""
    pairs = (flag.partition("=") for flag in flags.split())
    return [Flag(name, value or SWITCH, commands, why, fate=fate) for name, _, value in pairs]


# Where two switches set one keyword, the later row wins, as in Alchemy.
FLAGS = [
    Flag("-i", NAMES, BOTH, "model files, read in order"),
    Flag("-dialect", "NAME", BOTH, "tuffy or pracmln: read models and evidence as that engine does"),
    Flag("-e", NAMES, INFER, "evidence files, read in order", may_be_bare=True),
    Flag("-r", "FILE", INFER, "the result file"),
    Flag(
        "-q",
        TEXT,
        INFER,
        "queries: predicates, atoms with or without variables, or formulas",
        repeats=True,
    ),
    Flag("-f", "FILE", INFER, "a file of queries"),
    Flag("-errors", "FILE", INFER, "also write each atom's standard error"),
    Flag("-truth", NAMES, INFER, "score the result against the true atoms in these files"),
    Flag("-o", "FILE", LEARN, "the learned model"),
    Flag("-t", NAMES, LEARN, "training files"),
    Flag("-l", "FILE", LEARN, "a file that names one training file per line"),
    Flag("-ne", NAMES, LEARN, "the predicates to predict; with -g, all by default"),
    Flag("-multipleDatabases", SWITCH, LEARN, "each training file is a world of its own"),
    Flag("-cw", NAMES, BOTH, "predicates whose unlisted atoms are false", "closed"),
    Flag("-ow", NAMES, BOTH, "predicates whose unlisted atoms are unknown; learning predicts them too", "open"),
    Flag("-queryEvidence", SWITCH, BOTH, "predict only the query atoms that the evidence lists", "query_evidence"),
    Flag("-ms", SWITCH, BOTH, "marginals by the best mix of methods (the default)"),
    Flag("-simtp", SWITCH, BOTH, "the same as -sampler tempering", "sampler", "tempering"),
    Flag("-p", SWITCH, BOTH, "the same as -sampler gibbs", "sampler", "gibbs"),
    Flag("-efbp", SWITCH, INFER, "the same as -bp", "sampler", "bp"),
    Flag("-bp", SWITCH, INFER, "belief propagation for what is not solved exactly", "sampler", "bp"),
    Flag("-sampler", "NAME", BOTH, f"one sampler for what is not solved exactly: {', '.join(SAMPLERS)}", "sampler"),
    Flag("-m", SWITCH, BOTH, "the most probable world: its true atoms; in learning, the voted perceptron on it"),
    Flag("-a", SWITCH, BOTH, "the same as -m, but lists all atoms, with 0 or 1"),
    Flag("-exact", SWITCH, INFER, "go on until the most probable world is proved optimal", "prove"),
    Flag("-decision", SWITCH, INFER, "the values of the query atoms, as actions, of greatest expected utility"),
    Flag("-outputNetwork", SWITCH, INFER, "infer nothing, but write the ground network to -r, a .uai or .wcnf file"),
    Flag(
        "-exactWidth",
        "N",
        BOTH,
        f"widest component to solve exactly ({DEFAULT_WIDTH}; {LEARNING_WIDTH} in learning); 0 for none",
        "exact_width",
    ),
    _option("-precision", "X", INFER, "stop sampling at this standard error ({})", "precision"),
    Flag("-maxSteps", "N", BOTH, "most steps of each chain, or iterations of -bp", "max_steps", unset_if=_negative),
    Flag("-minSteps", "N", BOTH, "fewest steps of each chain", "min_steps", unset_if=_negative),
    Flag("-burnMinSteps", "N", BOTH, "fewest steps to discard first", "min_burn_in", unset_if=_negative),
    Flag(
        "-maxSeconds",
        "X",
        BOTH,
        "time limit for sampling, search or proof, in place of the work bound",
        "max_seconds",
        unset_if=_not_positive,
    ),
    Flag("-numChains", "N", BOTH, "chains, rounded up to a multiple of 64 and to at least 128", "chains"),
    _option("-seed", "N", BOTH, "random seed ({})", "seed"),
    _option("-tries", "N", BOTH, "rounds of search for the most probable world ({})", "tries"),
    _option("-mwsMaxSteps", "N", BOTH, "most MaxWalkSAT flips per component ({})", "max_flips"),
    _option("-convThresh", "X", INFER, "-bp has settled when no probability changes by more ({}) ...", "tolerance"),
    _option("-convIterations", "N", INFER, "... for this many iterations ({})", "calm_iterations"),
    Flag("-lazy", SWITCH, BOTH, "with -m or -a, ground only the clauses that matter; otherwise no effect", "lazy"),
    Flag(
        "-memLimit",
        "N",
        BOTH,
        f"memory to plan for, in kB ({USABLE_SHARE:.0%} of what there is)",
        "memory",
        unset_if=_negative,
        unit=1024,
    ),
    Flag("-scheduler", "ADDRESS", BOTH, "spread the work over a Dask cluster", "scheduler"),
    Flag("-g", SWITCH, LEARN, "generative learning: maximise the pseudo-likelihood", "generative"),
    Flag("-d", SWITCH, LEARN, "discriminative learning (the default)", "generative", False),
    Flag("-dCG", SWITCH, LEARN, "Newton steps by conjugate gradients (the default)", "optimiser", "cg"),
    Flag("-dNewton", SWITCH, LEARN, "diagonal Newton steps", "optimiser", "newton"),
    Flag("-dVP", SWITCH, LEARN, "voted perceptron", "optimiser", "perceptron"),
    Flag("-dNumIter", "N", LEARN, "most iterations of -d", "iterations", generative=False),
    Flag("-gMaxIter", "N", LEARN, f"most iterations of -g ({GENERATIVE_ITERATIONS})", "iterations", generative=True),
    Flag(
        "-cgMinLLChange",
        "X",
        LEARN,
        f"-d has converged when it can gain less than this ({as_typed(DISCRIMINATIVE_MIN_GAIN)})",
        "min_gain",
        generative=False,
    ),
    Flag(
        "-gConvThresh",
        "X",
        LEARN,
        f"-g has converged when a Newton step promises this share of the loss ({as_typed(GENERATIVE_MIN_GAIN)})",
        "min_gain",
        generative=True,
    ),
    _time_limit("-dMaxSec", "time limit for learning, in seconds", seconds=1),
    _time_limit("-dMaxMin", "... plus minutes", seconds=60),
    _time_limit("-dMaxHour", "... plus hours", seconds=3600),
    Flag("-dLearningRate", "X", LEARN, "a fixed rate for -dVP, which otherwise follows the curvature", "learning_rate"),
    _option("-dMomentum", "X", LEARN, "share of the last step to add to each step ({})", "momentum"),
    Flag("-dNoPW", SWITCH, LEARN, "one rate for all weights in -dVP", "per_weight_rates", False),
    Flag("-priorMean", "X", LEARN, "prior mean for formulas without a weight (0)", "prior_mean"),
    Flag(
        "-priorStdDev",
        "X",
        LEARN,
        f"prior standard deviation ({as_typed(DISCRIMINATIVE_STDDEV)}; {as_typed(GENERATIVE_STDDEV)} with -g)",
        "prior_stddev",
        unset_if=_negative,
    ),
    Flag("-noPrior", SWITCH, LEARN, "no prior", "prior", False),
    Flag("-noAddUnitClauses", SWITCH, LEARN, "add no unit clause per predicate", "unit_clauses", False),
    Flag("-gNoEqualPredWt", SWITCH, LEARN, "with -g, weigh atoms equally, not predicates", "equal_predicates", False),
    Flag("-withEM", SWITCH, LEARN, "unlisted atoms of the predicted predicates are hidden, not false", "with_em"),
    Flag("-infer", TEXT, LEARN, "flags for the inference inside -d, as one string"),
    *_idle(ACCEPTED, "Real-valued features need no flag.", BOTH, "-hybrid"),
    *_idle(
        ACCEPTED,
        "They tune Alchemy's samplers and search, which pymln's own methods replace.",
        BOTH,
        "-burnMaxSteps=N -targetWt=X -heuristic=N -tabuLength=N -lazyLowState -lazyNoApprox -numSolutions=N -saRatio=X"
        " -saTemperature=X -lateSa -walksatType=N -numRuns=N -numSwap=N -subInterval=N -breakHardClauses -hard",
    ),
    *_idle(
        ACCEPTED,
        "-precision decides when sampling stops.",
        BOTH,
        "-testConvergence -samplesPerTest=N -epsilonError=X -delta=X -fracConverged=X",
    ),
    *_idle(
        ACCEPTED,
        "They only make Alchemy's belief propagation faster, or have no effect there.",
        INFER,
        "-lifted -explicitRep -useHC -useCT -hcCreateType=TEXT -hcCreateNoise=X -noHC=TEXT -lncIter=N -counts",
    ),
    *_idle(
        ACCEPTED,
        "They tune Alchemy's search over real-valued atoms; pymln's are all given.",
        INFER,
        "-SA -SAInterval=X -SATempDownRatio=X -MaxSeconds=X -propstdev=X",
    ),
    *_idle(
        ACCEPTED,
        "They only change how Alchemy reaches or logs the same optimum.",
        LEARN,
        "-dInitWithLogOdds -dMwsMaxSubsequentSteps=N -cgLambda=X -cgMaxLambda=X -cgNoPrecond -periodic -lvg -ic=FILE",
    ),
    *_idle(REFUSED, "Unknown real-valued atoms are not built.", INFER, "-contSamples=FILE -PrintSamplePerIteration"),
    Flag("-i", NAMES, STRUCTURE, "model files: declarations, and any formulas to build on"),
    Flag("-dialect", "NAME", STRUCTURE, "tuffy or pracmln: read models and training files as that engine does"),
    Flag("-o", "FILE", STRUCTURE, "the model with the formulas that were found"),
    Flag("-t", NAMES, STRUCTURE, "training files"),
    Flag("-l", "FILE", STRUCTURE, "a file that names one training file per line"),
    Flag(
        "-ne", NAMES, STRUCTURE, "the predicates that will be queried together; by default, each one given the others"
    ),
    Flag("-multipleDatabases", SWITCH, STRUCTURE, "each training file is a world of its own"),
    _option("-maxFormulas", "N", STRUCTURE, "most formulas that the search takes for a predicate ({})", "max_formulas"),
    _option("-maxNumPredicates", "N", STRUCTURE, "most literals in a formula, with its head ({})", "max_literals"),
    Flag("-maxVars", "N", STRUCTURE, "most variables in a formula (no limit)", "max_variables"),
    _option("-penalty", "X", STRUCTURE, "what a formula must gain is in proportion to this ({})", "penalty"),
    _option("-minWt", "X", STRUCTURE, "least weight of a new formula ({})", "min_weight"),
    _option("-beamSize", "N", STRUCTURE, "runners-up to extend in each round, beside the chosen ({})", "beam_size"),
    Flag(
        "-startFromEmptyMLN", SWITCH, STRUCTURE, "drop the model's soft formulas, except on real values", "from_empty"
    ),
    Flag("-priorMean", "X", STRUCTURE, "prior mean for the final weights of formulas without one (0)", "prior_mean"),
    Flag("-priorStdDev", "X", STRUCTURE, "a Gaussian prior for the final weights", "prior_stddev", unset_if=_negative),
    Flag("-noPrior", SWITCH, STRUCTURE, "no prior on the final weights", "prior", False),
    Flag(
        "-maxSeconds", "X", STRUCTURE, "time limit: write the best model so far", "time_limit", unset_if=_not_positive
    ),
    _option("-seed", "N", STRUCTURE, "random seed, for samples of large data ({})", "seed"),
    *_idle(
        ACCEPTED,
        "They tune Alchemy's search and its optimiser, which pymln's own replace.",
        STRUCTURE,
        "-bestGainUnchangedLimit=N -numClausesReEval=N -tryAllFlips -cacheSize=X -tightMaxIter=N -tightConvThresh=X"
        " -looseMaxIter=N -looseConvThresh=X",
    ),
    *_idle(
        ACCEPTED,
        "Groundings are counted exactly, and atoms are sampled only where they are very many.",
        STRUCTURE,
        "-noSampleClauses -delta=X -epsilon=X -minClauseSamples=N -maxClauseSamples=N -noSampleAtoms -fractAtoms=X"
        " -minAtomSamples=N -maxAtomSamples=N",
    ),
    *_idle(ACCEPTED, "Atoms always weigh equally, not predicates.", STRUCTURE, "-noWtPredsEqually"),
]
FLAGS += [
    *(
        flag._replace(commands=LIFTED)
        for flag in FLAGS
        if "infer" in flag.commands and flag.name in ("-i", "-e", "-q", "-cw", "-ow", "-maxSteps", "-maxSeconds")
    ),
    Flag("-r", "FILE", LIFTED, f"the result file ({LIFTED_RESULT})"),
    *_idle(
        ACCEPTED,
        "They choose and tune Alchemy's methods. pymln lifts exactly where it can, and otherwise grounds.",
        LIFTED,
        "-ptpe -cache=N -lis -imd=N -lr=X -ui=N -lvg -lvgc -ic=FILE -oc=FILE -cmode=N -bmf=X -burnMaxSteps=N",
    ),
    *_idle(REFUSED, "There is no lifted sampler to choose blocks for.", LIFTED, "-cls"),
]
