"""Print a MOA classifier's error in % on a plain ARFF file, under the chunk protocol of `pymln stream`.

    python benchmarks/streams_moa.py DATA.arff CHUNK 'meta.StreamingRandomPatches -s 10'

Needs CapyMOA and Java. It drives CapyMOA's jar directly, so the peer does not pay for importing PyTorch.
"""

import sys
from importlib.metadata import distribution

import jpype


def error_percent(path: str, chunk_rows: int, learner_options: str) -> float:
    jpype.startJVM(classpath=[str(distribution("capymoa").locate_file("capymoa/jar/moa.jar"))])
    stream = jpype.JClass("moa.streams.ArffFileStream")(path, -1)
    stream.prepareForUse()
    build = jpype.JClass("moa.options.ClassOption").cliStringToObject
    learner = build(learner_options, jpype.JClass("moa.classifiers.Classifier"), None)
    learner.prepareForUse()
    learner.setModelContext(stream.getHeader())
    right = scored = 0
    first = True
    while stream.hasMoreInstances():
        chunk = [stream.nextInstance().getData() for _ in range(chunk_rows) if stream.hasMoreInstances()]
        if not first:
            right += sum(map(learner.correctlyClassifies, chunk))
            scored += len(chunk)
        for instance in chunk:
            learner.trainOnInstance(instance)
        first = False
    return 100 * (1 - right / scored)


if __name__ == "__main__":
    print(error_percent(sys.argv[1], int(sys.argv[2]), sys.argv[3]))
