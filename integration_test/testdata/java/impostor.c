// Exports what a Java VM does, and is none. With -DJ9 it is OpenJ9, and otherwise a
// HotSpot whose tables have one entry each.
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

#ifdef J9
void J9_CreateJavaVM(void) {}
#else
struct entry { const char *name, *more; uint64_t number; } table[2] = {{"Thread", "_anchor"}};

struct entry *gHotSpotVMStructs = table, *gHotSpotVMTypes = table, *gHotSpotVMIntConstants = table;
uint64_t gHotSpotVMStructEntryArrayStride = sizeof *table, gHotSpotVMTypeEntryArrayStride = sizeof *table;
uint64_t gHotSpotVMIntConstantEntryArrayStride = sizeof *table, gHotSpotVMStructEntryFieldNameOffset = offsetof(struct entry, more);
#endif

int main(void) {
    puts("ready");
    fflush(stdout);
    pause();
}
