package index

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chela-assistant/chela/internal/store"
)

func TestSearch(t *testing.T) {
	x := open(t)
	day := func(month time.Month, day int) time.Time {
		return time.Date(2023, month, day, 9, 0, 0, 0, now.Location())
	}
	put(t, x,
		Doc{Source: "message 1", Text: "We went hiking and bought a tent at the café", Time: day(5, 8)},
		Doc{Source: "message 2", Text: "Hiking again, in the rain", Time: day(6, 7)},
		Doc{Source: "message 12", Text: "我的猫不喜欢用Redis做缓存", Time: day(6, 13)},
		Doc{Source: "PROFILE.md#3f2a", Text: "Allergic to peanuts"},
		Doc{Source: "taxes/Annual report.pdf", Text: "ERR-4012 in getUserName, filed 2021-03-04"},
		Doc{Scope: "other", Source: "message 1", Text: "A secret tent", Time: day(6, 13)})
	for range 2 {
		for want, texts := range map[string]string{
			"message 1":               "go|buying tents|CAFE|ｔｅｎｔ|in May 2023|2023年5月|what did we talk about on 8 May?",
			"message 2":               "last week|上周|上周我们聊了什么",
			"message 1,message 2":     "hike in May|hiking on 6 May",
			"message 2,message 1":     "hike last week",
			"message 12":              "猫|缓存|redis|yesterday|昨天",
			"taxes/Annual report.pdf": "tax|annual reports|4012|err_4012|user name|2021-03-04",
			"":                        "|hello|secret|message|profile|3f2a|in 2019",
		} {
			for text := range strings.SplitSeq(texts, "|") {
				if got := strings.Join(sourcesOf(find(t, x, Query{Text: text})), ","); got != want {
					t.Errorf("%q finds %q, want %q", text, got, want)
				}
			}
		}
		if got := find(t, x, Query{Text: "tent", Scopes: []string{"other", "", "other", "none"}}); len(got) != 2 {
			t.Errorf("two scopes gave %+v", got)
		}
		finish(t, x, x.merge)
	}
}

func TestBestPassage(t *testing.T) {
	x := open(t)
	for _, filler := range []string{"The key is of no interest.\n", "no breaks at all ", "没有标点的长文"} {
		half := strings.Repeat(filler, (maxText/2-100)/len(filler))
		put(t, x, Doc{Source: "long", Text: "A spare tyre. " + half + "The spare key is under the flowerpot. " + half})
		hits := find(t, x, Query{Text: "spare key flowerpot"})
		if len(hits) != 1 || len(hits[0].Text) > passageBytes || !strings.Contains(hits[0].Text, "spare key is under the flowerpot.") {
			t.Errorf("found %+v", hits)
		}
	}
}

func TestBearing(t *testing.T) {
	for _, others := range []int{0, 1000} {
		x := open(t)
		crowd(t, x, others)
		bearings(t, x)
	}
}

func bearings(t testing.TB, x *Index) {
	put(t, x,
		Doc{Source: "db", Text: "Chose Postgres over Mongo for billing, because we need transactions", Time: now},
		Doc{Source: "报销", Text: "报销统一走飞书审批，因为财务需要留底"},
		Doc{Source: "chat", Text: "Hello! Thanks, good morning. 你好，早上好。I need help to write a letter to my landlord about the " +
			"broken heater, the damp wall in the kitchen, the noisy neighbours upstairs, the missing parking permit, " +
			"the rent increase, the deposit, the cleaning service and the garden fence that fell in the storm."})
	for want, texts := range map[string]string{
		"db":   "which database should the billing service use?|why Postgres?|Should we move to Mongo?",
		"报销":   "出差的报销应该怎么提交？|飞书",
		"chat": "did the landlord ever fix the heater?|parking permit",
		"": "hello|thanks|你好|谢谢|good morning|早上好|how are you today?|I need a recipe for pancakes|help me write a poem|" +
			"choose a good name for my cat|translate this letter into formal French|我需要写一首关于大海的诗|这本书的任务是什么",
	} {
		for text := range strings.SplitSeq(texts, "|") {
			hits := find(t, x, Query{Text: text, Quick: true})
			bearing := slices.DeleteFunc(slices.Clone(hits), func(h Hit) bool { return h.Bearing < 0.5 })
			if got := strings.Join(sourcesOf(bearing), ","); got != want {
				t.Errorf("%q brings back %q, want %q: %+v", text, got, want, hits)
			}
		}
	}
}

func TestDocuments(t *testing.T) {
	x := open(t)
	d := Doc{Scope: "s", Source: "a/10", Kind: "file", Text: "Émile Zola", Time: now.UTC(), Stamp: "2"}
	put(t, x, Doc{Scope: "s", Source: "a/10", Text: "Émile, at first", Stamp: "1"}, d, Doc{Scope: "s", Source: "b", Text: "x"})
	got := view(t, x, func(tx *store.Tx) ([]any, error) {
		whole, _ := x.Get(tx, "s", "a/10")
		start, _ := x.Get(tx, "s", "a/1")
		holding, err := x.Holding(tx, "s", func(text string) bool { return text == d.Text })
		return []any{whole, start, holding, maps.Collect(x.Stamps(tx, "s", "a/"))}, err
	})
	if want := []any{d, Doc{}, []Doc{d}, map[string]string{"a/10": "2"}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
