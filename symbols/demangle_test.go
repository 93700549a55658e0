package symbols

import "testing"

func TestReadableNames(t *testing.T) {
	for name, want := range map[string]string{
		"_ZN4bank8transferERSt5mutexS1_":                                       "bank::transfer",
		"_ZN4bank8transferERSt5mutexS1_.cold":                                  "bank::transfer",
		"_Z3maxIiET_S0_S0_":                                                    "max<int>",
		"_ZN4bank5auditEv@plt":                                                 "bank::audit@plt",
		"_ZN3std12__rust_begin17h08d48c41c9436bb8E":                            "std::__rust_begin",
		"_ZN3std2rt28_$u7b$$u7b$closure$u7d$$u7d$17hf024b9852ec02925E.llvm.12": "std::rt::{{closure}}",
		"_RNvNtCsjrHSEGnQ3l9_3std2rt19lang_start_internal":                     "std::rt::lang_start_internal",
		"parse.isra.0.cold":                                                    "parse",
		"work._omp_fn.0":                                                       "work._omp_fn.0",
		"counter.0":                                                            "counter.0",
		"_Znonsense":                                                           "_Znonsense",
	} {
		if got := readable(name); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}
