package command

const (
	goalUsage = `goal TEXT, with optional lines scope:, invariants:, verify:, check:, budget: and wrapup:
goal list | status | show | follow | unfollow | pause | clear [ID]
goal resume [ID] [BUDGET or ADVICE]
goal edit [ID] LINES`
	installUsage = `install (FOLDER | GIT-ADDRESS [--ref COMMIT, BRANCH or TAG]) [--path FOLDER-IN-IT] [--yes]
list | remove NAME`
	cronUsage = `cron add (--cron EXPR | --at TIME | --in DURATION | --every DURATION | --watch FOLDER) [--tz ZONE]
         [--remind | --gate COMMAND | --routine NAME] [--to last|GATEWAY] [--skip-missed] [--urgent] TEXT
cron list | show ID | run ID | stop ID | pause ID | resume ID | remove ID
cron quiet FROM-TO | off
cron heartbeat [DURATION] | off`
	routineUsage = `routine save NAME [--job ID] [--check COMMAND] [--judgment]
routine run NAME [PARAMETER=VALUE]...
routine list | show NAME | remove NAME | accept NAME`
	shareUsage = `share WHO (fact TEXT | decision TEXT | entry ID | project NAME | folder PATH | goal ID) [--for DURATION]
share WHO (tool NAME | routine NAME | decide TEXT) [--for DURATION]
share list | revoke ID | preview WHO | digest | read WHO [PAGE]`
	webUsage = `web        prints the link and, on a desktop, opens it
web link   only prints it
web off    signs every browser out, and stops listening`
	evalUsage = `eval [NAME]... [--runs N] [--model NAME]
eval add NAME [--check COMMAND] [--expect WORDS] [--reject WORDS] [--turns N]
eval list | remove NAME`
)
