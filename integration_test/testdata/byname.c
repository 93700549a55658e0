// Names for the lookup of symbols: built with -rdynamic, all but one are exported.
int shown = 1, shown_too = 2;
__attribute__((visibility("hidden"))) int hidden = 3;

int main(void) { return shown + shown_too + hidden; }
