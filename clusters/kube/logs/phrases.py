"""The words by which programs say that they fail, carry on, wait or stop."""

import re


def _phrases(text: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{text})", re.IGNORECASE)


# What a kernel, a network, a parser or an API says when it refuses: a reason, not only a failure.
REASON = _phrases(
    r"no such |not found|does ?n[o']t exist|permission denied|not permitted|denied|forbidden|unauthori[sz]ed"
    r"|refused|unreachable|no route|i/o timeout|too many |no space|read-only file"
    r"|out of memory|cannot allocate|exec format|illegal instruction|not support|unsupported|x509|expired"
    r"|invalid |unknown (?:flag|option|field|key|argument|command|shorthand)|unrecogni[sz]ed|not defined"
    r"|undefined|mismatch|incompatible|too (?:old|low|small|large|long)|not (?:set|enabled|loaded|mounted)"
    r"|is required|requires? |must |missing|malformed|corrupt|unmarshal|syntax error|resource busy"
    r"|exceed(?:s|ed) |(?:unable to|failed to|cannot|can't|could ?n[o']t) (?:find|locate)"
    r"|no \w+(?: \w+)? (?:found|available)|has no |not assigned|conflict|authentication fail|not implemented"
    r"|exhausted|no module named|nil pointer|no matches for|(?:is|are) not running|file busy|older than"
    r"|be found|unknown directive|already (?:in use|exists|using|locked|running|taken|bound)"
    r"|need(?:s|ed)? at least|ha(?:ve|s) to |overlaps|(?:over|above|reached) the limit|not allowed|not valid"
    r"|(?:cannot|must not|may not) be empty|error parsing|parse error|could not resolve"
    r"|not known|unbound variable|bad substitution|concurrent map|out of range|stack overflow|deadlock"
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
TOLERATED = _phrases(
    r"continu(?:e|ing)\b(?<!cannot continue)(?<!can't continue)(?<!to continue)(?<!not continue)|carrying on"
    r"|ignor(?:ed|ing)|skipp(?:ed|ing)|fall(?:ing|s)? ?back|assum(?:ed|ing)|using (?:the )?default"
    r"|defaults? appl|defaulting|non-fatal|harmless|proceeding|will be disabled|disabling|trying \w+ instead"
    r"|going on without|using (?:the |an? )?(?:embedded|built-?in|bundled|cached)"
)
# These excuse a line only if it does not also say that something failed.
MILD = _phrases(r"deprecated|optional")
# What agents do on the side, and seldom die of.
SIDE_ISSUE = _phrases(
    r"telemetry|update (?:check|service)|check for updates|usage (?:report|stat)|analytics"
    r"|tracing|traces? export|export (?:traces|spans)|sentry|statsd|profil(?:er|ing)|pprof|crash report"
    r"|(?:newer|latest) (?:version|release)|(?:push|report|publish)\w* (?:\w+ )?(?:metrics|stats)"
)
RECOVERY = _phrases(r"recovered|reconnected|succeeded|successfully|(?:re-?)?established|connected to")
FAREWELL = _phrases(
    r"shut(?:ting)? ?down|exit(?:ing|ed)?\b|stopp(?:ing|ed)|terminat|clean(?:ing)? ?up|flush|clos(?:ing|ed)"
    r"|sig(?:term|int)|signal|bye|finish|releas|unload|unmount|drain|giving up|quit|context cancell?ed|abort"
)
WAITING = _phrases(r"wait|not (?:\w+ )?yet|retry|again in|until|sleeping")
# It was told to stop from outside.
SIGNALLED = _phrases(
    r"(?:received|caught|got)\W+(?:\w+ ){0,3}(?:signal|sigterm)|(?:signal|sigterm) (?:received|caught)"
)
STOPPING = _phrases(r"shut(?:ting)? ?down|stopping|terminating|exiting|clean(?:ing)? ?up")
# What a program does on its way out, and can fail at.
TIDYING = _phrases(
    r"(?:to|not|cannot|error|while|during|on) (?:flush|clos|deregister|unregister|releas|clean|shut|stop)"
    r"|server closed|closed network connection|context cancell?ed"
)
# The error that a program's main function gives as its reason for ending.
VERDICT = _phrases(
    r"exiting|giving up|(?:cannot|can't|to|not) (?:continue|start|run)\b"
    r"|(?:problem|error) (?:running|starting)|(?:command|start-?up|run) failed|exit(?:ed|s)? with"
)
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
        signal""",
    )
)
