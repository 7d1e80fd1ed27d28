"""False alarms: every correct style of impl/faulty, with its conventions declared and probed."""

from argparse import Namespace

from .command import run, styles


def alarms(options: Namespace) -> bool:
    """findings against correct kernels, in `fuzz` and in `conform` at every size"""
    targets = [
        f"faulty:style={style}{declaration}"
        for style in styles(options.build)
        if not options.only or style in options.only
        for declaration in ("", ",probed")
    ]
    print(f"\ncorrect kernels\n{'target':48}{'fuzzed':>9}{'suite':>9}  findings")
    cases = findings = 0
    for number, target in enumerate(targets):
        flags = ["--runs", -(-options.alarm_runs // len(targets)), "--seed", options.seed + number]
        fuzzed = run(options.build, "fuzz", target, *flags)
        suite = run(options.build, "conform", target, "--size", options.alarm_size)
        accusations = fuzzed.findings + suite.findings
        print(f"{target:48}{fuzzed.cases:9}{suite.cases:9}  {len(accusations)}")
        for finding in accusations:
            print(f"  {finding.op} {finding.kind}: {finding.message}\n{finding.case[:1000]}")
        cases += fuzzed.cases + suite.cases
        findings += len(accusations)
    print(f"{findings} false alarms in {cases} judged cases")
    return findings == 0
