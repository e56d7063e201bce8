# Makes a manual page from its template. A line "@help COMMAND" stands for that command's --help,
# so the page has the flags that the program has. Takes the variables `bin` and `version`.

function escape(text) {
    gsub(/-/, "\\-", text)
    return "\\&" text
}

function print_flag(line) {
    match(line, /^--[a-z-]+( [^ a-z]+)? /)
    print ".TP\n\\fB" escape(substr(line, 1, RLENGTH - 1)) "\\fR"
    line = substr(line, RLENGTH)
    sub(/^ +/, "", line)
    print escape(line)
}

# It leaves out the note on variables that ends the help, since the page has a section for them.
function print_help(command,    pipe, line) {
    pipe = "'" bin "'/" command " --help"
    if ((pipe | getline line) <= 0 || !sub(/^usage: /, "", line))
        exit 1
    print ".SS " escape(line)
    while ((pipe | getline line) > 0 && line !~ /^Each flag has a variable/) {
        if (sub(/^  --/, "--", line))
            print_flag(line)
        else if (line != "")
            print escape(line)
    }
    close(pipe)
}

sub(/^@help /, "") {
    print_help($0)
    next
}

{
    sub(/@version/, version)
    print
}
