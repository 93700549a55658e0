/* Gives the PLT a page of its own. */
SECTIONS {
  .plt 0x500000 : { *(.plt) *(.iplt) }
  .plt.got : { *(.plt.got) }
  .plt.sec : { *(.plt.sec) }
  . = 0x501000;
} INSERT BEFORE .text;
