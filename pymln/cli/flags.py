"""The one table of flags: what each does, which commands take it, and the API keyword that it sets."""

from __future__ import annotations

from typing import NamedTuple

INFER, LEARN, BOTH = ("infer",), ("learnwts",), ("infer", "learnwts")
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


def _idle(fate: str, why: str, commands: tuple[str, ...], flags: str) -> list[Flag]:
    """`flags` are written `-name` for a switch and `-name=VALUE` otherwise."""
    pairs = (flag.partition("=") for flag in flags.split())
    return [Flag(name, value or SWITCH, commands, why, fate=fate) for name, _, value in pairs]


# Where two switches set one keyword, the later row wins, as in Alchemy.
FLAGS = [
    Flag("-i", NAMES, BOTH, "model files, read in order"),
    Flag("-e", NAMES, INFER, "evidence files, read in order"),
    Flag("-r", "FILE", INFER, "the result file"),
    Flag("-q", TEXT, INFER, "queries: predicates, atoms with or without variables, or conjunctions of ground literals"),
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
    Flag("-sampler", "NAME", BOTH, "gibbs, mcsat or tempering: one sampler for what is not solved exactly", "sampler"),
    Flag("-m", SWITCH, BOTH, "the most probable world: its true atoms; in learning, the voted perceptron on it"),
    Flag("-a", SWITCH, BOTH, "the same as -m, but lists all atoms, with 0 or 1"),
    Flag("-exact", SWITCH, INFER, "prove that the most probable world is optimal", "prove"),
    Flag("-exactWidth", "N", BOTH, "widest component to solve exactly (20; 12 in learning); 0 for none", "exact_width"),
    Flag("-precision", "X", INFER, "stop sampling at this standard error (0.005)", "precision"),
    Flag("-maxSteps", "N", BOTH, "most steps of each chain, or iterations of -bp", "max_steps"),
    Flag("-minSteps", "N", BOTH, "fewest steps of each chain", "min_steps"),
    Flag("-burnMinSteps", "N", BOTH, "fewest steps to discard first", "min_burn_in"),
    Flag(
        "-maxSeconds", "X", BOTH, "time limit for sampling, search or proof, in place of the work bound", "max_seconds"
    ),
    Flag("-numChains", "N", BOTH, "chains, rounded up to a multiple of 64 and to at least 128", "chains"),
    Flag("-seed", "N", BOTH, "random seed (2350877)", "seed"),
    Flag("-tries", "N", BOTH, "rounds of search for the most probable world (1)", "tries"),
    Flag("-mwsMaxSteps", "N", BOTH, "most MaxWalkSAT flips per component (1000000)", "max_flips"),
    Flag("-convThresh", "X", INFER, "-bp has settled when no probability changes by more (1e-4) ...", "tolerance"),
    Flag("-convIterations", "N", INFER, "... for this many iterations (20)", "calm_iterations"),
    Flag("-lazy", SWITCH, BOTH, "with -m or -a, ground only the clauses that matter; otherwise no effect", "lazy"),
    Flag("-memLimit", "N", BOTH, "memory to plan for, in kB (80% of what there is)", "memory"),
    Flag("-scheduler", "ADDRESS", BOTH, "spread the work over a Dask cluster", "scheduler"),
    Flag("-g", SWITCH, LEARN, "generative learning: maximise the pseudo-likelihood", "generative"),
    Flag("-d", SWITCH, LEARN, "discriminative learning (the default)", "generative", False),
    Flag("-dCG", SWITCH, LEARN, "Newton steps by conjugate gradients (the default)", "optimiser", "cg"),
    Flag("-dNewton", SWITCH, LEARN, "diagonal Newton steps", "optimiser", "newton"),
    Flag("-dVP", SWITCH, LEARN, "voted perceptron", "optimiser", "perceptron"),
    Flag("-dNumIter", "N", LEARN, "most iterations of -d", "iterations"),
    Flag("-gMaxIter", "N", LEARN, "most iterations of -g (10000)", "iterations"),
    Flag("-cgMinLLChange", "X", LEARN, "-d has converged when it can gain less than this (1e-8)", "min_gain"),
    Flag("-gConvThresh", "X", LEARN, "-g has converged at this relative gain per iteration (1e-11)", "min_gain"),
    Flag("-dMaxSec", "X", LEARN, "time limit for learning, in seconds", "time_limit"),
    Flag("-dMaxMin", "X", LEARN, "... plus minutes", "time_limit"),
    Flag("-dMaxHour", "X", LEARN, "... plus hours", "time_limit"),
    Flag("-dLearningRate", "X", LEARN, "a fixed rate for -dVP, which otherwise follows the curvature", "learning_rate"),
    Flag("-dMomentum", "X", LEARN, "share of the last step to add to each step (0)", "momentum"),
    Flag("-dNoPW", SWITCH, LEARN, "one rate for all weights in -dVP", "per_weight_rates", False),
    Flag("-priorMean", "X", LEARN, "prior mean for formulas without a weight (0)", "prior_mean"),
    Flag("-priorStdDev", "X", LEARN, "prior standard deviation (2; 100 with -g)", "prior_stddev"),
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
    *_idle(REFUSED, "Decisions with utilities are not built.", INFER, "-decision"),
    *_idle(REFUSED, "Writing the ground network is not built.", INFER, "-outputNetwork"),
    *_idle(REFUSED, "Unknown real-valued atoms are not built.", INFER, "-contSamples=FILE -PrintSamplePerIteration"),
]
