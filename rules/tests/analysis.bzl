"""Tests that look at a target's actions and providers, and build nothing."""

def analysis_test_rule(check, flags = {}, expect_failure = False):
    """Returns a test rule whose attribute `subject` is the target to look at.

    Args:
      check: Given the subject, returns a list of (actual, expected) pairs.
        With `expect_failure`, it is given the message of the subject's failure.
      flags: The build flags under which the subject is analysed.
      expect_failure: Whether its analysis should fail.

    Returns:
      The rule.
    """

    def implementation(ctx):
        subject = ctx.attr.subject[0]
        if expect_failure:
            causes = subject[AnalysisFailureInfo].causes.to_list() if AnalysisFailureInfo in subject else []
            subject = "\n".join([cause.message for cause in causes])
        mismatches = ["got %r, expected %r" % pair for pair in check(subject) if pair[0] != pair[1]]
        return [AnalysisTestResultInfo(success = not mismatches, message = "\n".join(mismatches))]

    settings = dict(flags, **{"//command_line_option:allow_analysis_failures": str(expect_failure)})
    return rule(
        implementation = implementation,
        attrs = {"subject": attr.label(mandatory = True, cfg = analysis_test_transition(settings = settings))},
        analysis_test = True,
    )

def values_of(action, flag):
    """Returns the arguments that follow each `flag`."""
    return [action.argv[i + 1] for i, argument in enumerate(action.argv) if argument == flag]

def actions_of(subject, mnemonic):
    return [action for action in subject.actions if action.mnemonic == mnemonic]

def readers_of(subject, name):
    """Returns the sorted mnemonics of the actions that have an input called `name`."""
    return sorted({
        action.mnemonic: None
        for action in subject.actions
        if name in [file.basename for file in action.inputs.to_list()]
    })
