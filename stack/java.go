package stack

// Java is the language of all frames of a Java VM, whichever compiler made their classes.
const Java Language = "java"
