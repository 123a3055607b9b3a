"""The words by which programs say that they fail, carry on, wait or stop."""

import re

from clusters.kube.patterns import Caseless


def _phrases(text: str) -> Caseless:
    return Caseless(rf"(?<![a-z])(?:{text})")


def _excuses(text: str) -> Caseless:
    """Inside a path or a name, such as /sys/kernel/tracing or assumed-role, a word excuses nothing."""
    return Caseless(rf"(?<![\w/:.-])(?:{text})(?!\w*(?:/|-role))")


# What a kernel, a network, a parser or an API says when it refuses: a reason, not only a failure.
REASON = _phrases(
    r"no such |not found|does ?n[o']t exist|permission denied|not permitted|denied|forbidden|unauthori[sz]ed"
    r"|refused|unreachable|no route|i/o timeout|too many |no space|read-only file"
    r"|out of memory|(?:cannot|could ?n[o']t) allocate|exec format|illegal instruction"
    r"|not support|unsupported|x509|expired"
    r"|invalid |unknown (?:flag|option|field|key|argument|command|shorthand)|unrecogni[sz]ed|not defined"
    r"|undefined|mismatch|incompatible|too (?:old|low|small|large|long)|not (?:set|enabled|loaded|mounted)"
    r"|is required|requires? |must |missing|malformed|corrupt|unmarshal|syntax error|resource busy"
    r"|exceed(?:s|ed) |(?:unable to|failed to|cannot|can't|could ?n[o']t) (?:find|locate)"
    r"|no \w+(?: \w+)? (?:found|available)|has no |not assigned|conflict|authentication fail|not implemented"
    r"|exhausted|no module named|nil pointer|no matches for|(?:is|are) not running|file busy|older than"
    r"|(?:be|[a-z]{2,6}n't) found|unknown directive"
    r"|already (?:in use|exists|using|locked|running|taken|bound)"
    r"|need(?:s|ed)? at least|ha(?:ve|s) to |overlaps|(?:over|above|reached) the limit|not allowed|not valid"
    r"|(?:cannot|must not|may not) be empty|error parsing|parse error|could not resolve"
    r"|not known|unbound variable|bad substitution|concurrent map|out of range|stack overflow|deadlock"
    r"|duplicate|insufficient|not enough|already (?:holds|has|owns|registered)|is locked"
    r"|file exists|bad (?:\w+ )?(?:magic|checksum)|not recogni[sz]ed"
)
# Something is absent or falls short, in words that are too common to mark a failure by themselves.
_SHORTFALL = (
    r"(?<![\w.:=/-])0 (?:[a-z]+ )?[a-z]+s\b|at least|minimum|needs?\b|needed|require|only \d"
    r"|(?:less|fewer) than"
)
SHORTFALL = _phrases(_SHORTFALL)
LACK = _phrases(
    r"(?:no|not|none|nothing|never)\b(?! (?:error|problem))|[a-z]{2,6}n't\b|lacks|empty|exists"
    r"|stale|wrong|differs"
    rf"|expected|too \w|{_SHORTFALL}"
)
# Reasons that are seldom the mere result of another error.
ROOT_REASON = _phrases(
    r"unsupported|not support|permission denied|not permitted|forbidden|already in use|too many open"
    r"|no space|read-only file|x509|exec format|unrecogni[sz]ed|unknown (?:flag|option|field|key)|too old"
    r"|(?:find|locate|no) (?:\w+ ){0,2}(?:pre-?built|precompiled)|(?:kernel|linux)[- ]headers"
)
FAILURE = _phrases(
    r"error(?!s?[=:] ?(?:0|<nil>|null|none)\b)|fail(?!ures?[=:] ?0|over)|cannot|can't|could ?n[o']t|unable"
    r"|fatal|panic|exception|abort|timed out|timeout (?:while|waiting|after)|deadline exceeded|segmentation"
    r"|core dumped|rejected|unavailable|not (?:ready|available|running|healthy)|unhealthy|killed|crash"
    # The name of an exception, such as OutOfMemoryError.
    r"|(?-i:[A-Z]\w+[a-z](?:Error|Exception)\b(?!=))"
)
TOLERATED = _excuses(
    r"continu(?:e|ing)\b(?<!cannot continue)(?<!can't continue)(?<!to continue)(?<!not continue)|carrying on"
    r"|ignor(?:ed|ing)|skipp(?:ed|ing)|fall(?:ing|s)? ?back|assum(?:ed|ing)|using (?:the )?default"
    r"|defaults? appl|defaulting|non-fatal|harmless|proceeding|will be disabled|disabling|trying \w+ instead"
    r"|going on without|using (?:the |an? )?(?:embedded|built-?in|bundled|cached)"
    # After a comma, what it does instead.
    r"|(?<=[,;] )(?:starting|using|trying(?! again)|creating|running|keeping|leaving|switching|treating) "
    r"|afresh|will be (?:re)?created|best.effort"
)
# These excuse a line only if it does not also say that something failed.
MILD = _phrases(r"deprecated|optional")
# What agents do on the side, and seldom die of.
SIDE_ISSUE = _excuses(
    r"telemetry|update (?:check|service)|check for updates|usage (?:report|stat)|analytics"
    r"|tracing|traces? export|export (?:traces|spans)|sentry|statsd|profil(?:er|ing)|pprof|crash report"
    r"|(?:newer|latest) (?:version|release)|(?:push|report|publish)\w* (?:\w+ )?(?:metrics|stats)"
)
# A line that only says where to read more.
POINTER = re.compile(
    r"(?i)\W*(?:please )?(?:(?:see|learn more|read more|refer to|visit) .{0,100}(?:https?://|documentation)"
    r"|for (?:more|further) (?:info|detail|help)|(?:see|run|try|use) .{0,60}--help)"
)
RECOVERY = _phrases(r"recovered|reconnected|succeeded|successfully|(?:re-?)?established|connected to")
FAREWELL = _phrases(
    r"shut(?:ting)? ?down|exit(?:ing|ed)?\b|stopp(?:ing|ed)|terminat|clean(?:ing)? ?up|flush|clos(?:ing|ed)"
    r"|sig(?:term|int)|signal|bye|finish|releas|unload|unmount|drain|giving up|quit|context cancell?ed|abort"
)
WAITING = _phrases(r"wait|not (?:\w+ )?yet|retry|again in|until|sleeping")
# A line made only of these words only says how long it will rest.
PAUSE_WORDS = frozenset(
    re.findall(
        r"\S+",
        """* will wait waiting sleep sleeping retry retrying try trying again back backing off in for before
        the next attempt of ms s sec second seconds minute minutes""",
    )
)
# A program's name, and that it did not come up.
DID_NOT_START = re.compile(r"(?i)(?:[\w-]+ ){1,2}(?:failed to|did not|could not) (?:start|initiali[sz]e)\W*")
# A crash handler's word that the program aborted, which it did for the reason before.
ABORTED = re.compile(r"(?i)\W*(?:caught|received) (?:signal )?(?:aborted|sigabrt)\b")
# It was told to stop from outside.
SIGNALLED = _phrases(
    r"(?:received|caught|got)\W+(?:\w+ ){0,3}(?:signal|sigterm)|(?:signal|sigterm) (?:received|caught)"
    r"|(?:down|exiting|stopping) (?:with|on|due to) (?:signal\W+(?:term|interrupt|15)|sigterm)"
)
STOPPING = _phrases(r"shut(?:ting)? ?down|stopping|terminating|exiting|clean(?:ing)? ?up")
# A program that says one of these after "stopping" was only tidying up before its work.
BEGINNING = _phrases(
    r"(?:re)?(?:start|load|open|creat|connect|install|build|fetch|look|check|updat|read|runn|us)(?:ing|ed)\b"
    r"|listening|serving|watching|compiling|downloading|ready"
)
# A figure in the summary that a program prints as it ends.
TALLY = re.compile(r"(?!.*(?i:error|fail|cannot|unable))[A-Za-z ]+:(?: ?\d[\d.]*\w{0,2})?")
# Taking down what was never put up fails in these words.
UNDOING = _phrases(r"removing|deleting|detaching|unloading|unmounting|tearing down|rolling back")
ABSENCE = _phrases(r"no such |not (?:found|\w+ loaded|loaded|mounted)|cannot find|does not exist")
# What a program does on its way out, and can fail at.
TIDYING = _phrases(
    r"(?:to|not|cannot|error|while|during|on) (?:flush|clos|deregister|unregister|releas|clean|shut|stop)"
    r"|server closed|closed network connection|context cancell?ed"
)
# The error that a program's main function gives as its reason for ending.
VERDICT = _phrases(
    r"exiting|giving up|(?:cannot|can't|to|not) (?:continue|start|run)\b"
    r"|(?:problem|error) (?:running|starting)|(?:command|start-?up|run) failed|exit(?:ed|s)? with"
    r"|(?:will|must|going to) (?:now )?(?:exit|stop|quit|terminate|shut down)\W*$|refusing to (?:start|run)"
)
# The program says that it is ending, which a mere "closed" or "flushed" does not.
QUITTING = _phrases(
    r"shut(?:ting)? ?down|stopping|terminating|exiting|abort|giving up|quitting|clean(?:ing)? ?up"
)
# Errors that an earlier one often leads to.
CONSEQUENCE = _phrases(
    r"no such (?:file|device)|not found|timed out|timeout|deadline exceeded|refused|not ready"
    r"|open(?:ing)? (?:the )?device|panic: runtime error|SIGSEGV|nil pointer|NullPointer|NoneType"
)
# How a program dies when it goes on with the result of a call that has just failed.
MISHANDLING = _phrases(r"nil pointer|NullPointer|NoneType")
ATTEMPT = _phrases(r"attempt|trying|retr[iy]|back(?:ing)?[- ]?off|again in|reconnect")
ACHIEVEMENT = _phrases(r"[a-z]{3,}ed\b|ok\b|done\b|complete|success|sent\b|wrote\b|took\b")
# A line made only of these words says that something failed, and not what.
EMPTY_WORDS = frozenset(
    re.findall(
        r"\S+",
        """* a an the to of with in on and for due is was has have did not be will see above previous
        error errors err fatal failed failure fail failing cannot could unable exit exiting exited status code
        non-zero start start-up startup starting started run running complete initialize initialization init
        initialise initialisation command process program application agent daemon service server main manager
        problem unrecoverable unexpected occurred stopped stopping shutting shutdown down abort aborting
        aborted terminated terminating context canceled cancelled giving up after attempts retries
        node execution now continue child returned finished logs log details more setup one or received
        signal while creating create crashed done""",
    )
)
