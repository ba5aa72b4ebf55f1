package index

import (
	"strings"
	"sync"
)

// What is indexed depends on idleWords and irregular, so a change to them needs a migration.
const (
	idleWords = `a about after again all also am an and any are as at be because been before being both but
by can cannot could d did do does doing done during each for from had has have having he her here hers
herself him himself his how i if in into is it its itself just ll m me might must my myself no nor not
of off on onto or other our ours ourselves out over own re s shall she should so some such than that the
their theirs them themselves then there these they this those through to too until up us ve very was we
were what when where whether which while who whom whose why will with would you your yours yourself
hello hi hey thanks thank thx please ok okay yes yeah yep nope bye goodbye oh wow lol haha hmm
的 了 是 我 你 您 他 她 它 们 吗 呢 吧 啊 呀 哦 嗯 哈 么 这 那 哪 个 在 和 与 也 都 就 很 把 被 不 有 请 谁 啥
你好 您好 谢谢 多谢 感谢 再见 好的 什么 怎么 怎样 为什 如何 可以 应该 因为 所以 但是 如果 或者 还是 而且
已经 一下 一个 一些 没有 关于 是否 请问 帮我 给我`

	// Everyday words say little of a subject, which a small scope's statistics cannot tell.
	everydayWords = `able actually add ago almost already always another answer anyone anything around ask away
awesome back bad begin best better big bring call change check choose come cool day decide different discuss
down early easy else end enough even evening ever every everything feel few find fine first get give go
good great happen hard hear help hope idea keep kind know last late later leave less let like likely little
long look lot love make many may maybe mean mention more morning most much need never new next nice night
nothing now often old once one only people perfect prefer pretty put question quick quite really recently
remember remind right run same say see seem send set short show since small someone something soon sorry
sound start still stuff sure take talk tell thing think time today tomorrow try turn two type use usually
want way week welcome well work write year yesterday afternoon month
好 用 做 说 想 要 去 来 看 给 到 会 能 让 对 上 下 一 人 大 小 多 少 还 再 写 聊 得 着 过 为 中 行 吃
需要 知道 觉得 喜欢 今天 明天 昨天 现在 时候 时间 问题 事情 东西 使用 告诉 记得 讨论 决定 发生 开始 早上
晚上 上好 下午 晚安 早安 辛苦 麻烦 收到 明白 可能 其他 以后 之前 最近 帮忙 工作 多少`

	// Each group is a word and the forms that no stemmer finds.
	irregular = `become,became begin,began,begun bend,bent bite,bitten blow,blew,blown break,broke,broken
bring,brought build,built burn,burnt buy,bought catch,caught choose,chose,chosen come,came deal,dealt dig,dug
draw,drew,drawn dream,dreamt drink,drank,drunk drive,drove,driven eat,ate,eaten fall,fell,fallen feed,fed
feel,felt fight,fought find,found fly,flew,flown forget,forgot,forgotten forgive,forgave,forgiven
freeze,froze,frozen get,got,gotten give,gave,given go,went,gone,goes grow,grew,grown hang,hung hear,heard
hide,hid,hidden hold,held keep,kept know,knew,known lead,led learn,learnt leave,left lend,lent lose,lost
make,made mean,meant meet,met pay,paid ride,rode,ridden ring,rang rise,risen run,ran say,said see,saw,seen
seek,sought sell,sold send,sent shake,shook,shaken shoot,shot show,shown sing,sang,sung sit,sat sleep,slept
speak,spoke,spoken spend,spent stand,stood steal,stole,stolen stick,stuck swim,swam,swum take,took,taken
teach,taught tear,tore,torn tell,told think,thought throw,threw,thrown understand,understood wake,woke,woken
wear,wore,worn win,won write,wrote,written child,children foot,feet knife,knives man,men mouse,mice
shelf,shelves tooth,teeth wife,wives woman,women`
)

type lexicon struct {
	once           sync.Once
	idle, everyday map[string]bool
	base           map[string]string
}

var loaded lexicon

// language builds the lists at their first use, which most starts of the binary never reach.
func language() *lexicon {
	l := &loaded
	l.once.Do(func() {
		l.idle, l.everyday, l.base = map[string]bool{}, map[string]bool{}, map[string]string{}
		for word := range strings.FieldsSeq(idleWords) {
			l.idle[word] = true
		}
		for group := range strings.FieldsSeq(irregular) {
			base, forms, _ := strings.Cut(group, ",")
			for form := range strings.SplitSeq(forms, ",") {
				l.base[form] = base
			}
		}
		for word := range strings.FieldsSeq(everydayWords) {
			l.everyday[l.stem(word)] = true
		}
	})
	return l
}
