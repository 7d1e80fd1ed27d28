"""False alarms: every correct style of impl/faulty, with its conventions declared and probed."""

from argparse import Namespace

from .command import faults, run, styles


def alarms(options: Namespace) -> bool:
    """findings against correct kernels, in `fuzz` and in `conform` at every size"""
    only = options.only or []
    chosen = [style for style in styles(options.build) if style in only] or styles(options.build)
    families = sorted({f",family={f.family}" for f in faults(options.build) if f.family in only})
    targets = [
        f"faulty:style={style}{family}{declaration}"
        for style in chosen
        for family in families or [""]
        for declaration in ("", ",probed")
    ]
    print(f"\ncorrect kernels\n{'target':56}{'fuzzed':>9}{'suite':>9}  findings")
    cases = findings = 0
    for number, target in enumerate(targets):
        flags = ["--runs", -(-options.alarm_runs // len(targets)), "--seed", options.seed + number]
        outcomes = [run(options.build, "fuzz", target, *flags)]
        if options.alarm_size != "none":
            outcomes.append(run(options.build, "conform", target, "--size", options.alarm_size))
        accusations = [finding for outcome in outcomes for finding in outcome.findings]
        counts = "".join(f"{outcome.cases:9}" for outcome in outcomes)
        print(f"{target:56}{counts:18}  {len(accusations)}")
        for finding in accusations:
            print(f"  {finding.op} {finding.kind}: {finding.message}\n{finding.case[:1000]}")
        cases += sum(outcome.cases for outcome in outcomes)
        findings += len(accusations)
    print(f"{findings} false alarms in {cases} judged cases")
    return findings == 0
