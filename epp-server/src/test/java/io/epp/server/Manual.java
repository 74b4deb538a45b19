package io.epp.server;

import io.epp.testing.RealParts;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Reads the project's Markdown pages, as far as the tests of their examples and links need. */
public final class Manual {
    private static final Pattern BLOCK = Pattern.compile("(?ms)^ *```(\\w*)\n(.*?)^ *```$");
    private static final Pattern HEADING = Pattern.compile("(?m)^#+ (.*)$");
    private static final Pattern LINK = Pattern.compile("]\\(([^)\\s]+)\\)");
    private static final Pattern SHELL_TOKEN =
            Pattern.compile("#.*|[|&;<>\n]|(?:'[^']*'|\"(?:\\\\.|[^\"\\\\])*\"|[^\\s|&;<>'\"])+");

    private Manual() {}

    /** The path is relative to the repository. */
    public record Page(String path, String text) {
        /** The fenced blocks in that language. */
        public List<String> blocks(String language) {
            return BLOCK.matcher(text)
                    .results()
                    .filter(block -> block.group(1).equals(language))
                    .map(block -> block.group(2).stripIndent())
                    .toList();
        }

        /** The arguments of each call of that program in the page's shell blocks. */
        public List<List<String>> callsOf(String program) {
            return blocks("sh").stream()
                    .flatMap(script -> commandsIn(script).stream())
                    .filter(words -> words.get(0).replaceFirst("^\\./", "").equals(program))
                    .map(words -> words.subList(1, words.size()))
                    .toList();
        }

        /** The part before the first section. */
        Page opening() {
            int section = text.indexOf("\n## ");
            return section < 0 ? this : new Page(path, text.substring(0, section));
        }

        /** The targets of the links that stay within the repository. */
        List<String> relativeLinks() {
            return LINK.matcher(prose().replaceAll("`[^`\n]*`", ""))
                    .results()
                    .map(link -> link.group(1))
                    .filter(target -> !target.matches("[a-z]+:.*"))
                    .toList();
        }

        /** The headings' anchors as GitHub forms them. It numbers the repeats of a heading from 1. */
        Set<String> anchors() {
            Set<String> anchors = new HashSet<>();
            Map<String, Integer> seen = new HashMap<>();
            for (MatchResult heading : HEADING.matcher(prose()).results().toList()) {
                String anchor = heading.group(1)
                        .toLowerCase(Locale.ROOT)
                        .replaceAll("[^\\p{L}\\p{N}_ -]", "")
                        .replace(' ', '-');
                int earlier = seen.merge(anchor, 1, Integer::sum) - 1;
                anchors.add(earlier == 0 ? anchor : anchor + "-" + earlier);
            }
            return anchors;
        }

        private String prose() {
            return BLOCK.matcher(text).replaceAll("");
        }

        @Override
        public String toString() {
            return path;
        }
    }

    /** The pages at the top of the repository, and those under {@code docs}. */
    public static List<Page> pages() throws IOException {
        Path root = RealParts.repository();
        try (Stream<Path> top = Files.list(root);
                Stream<Path> docs = Files.walk(root.resolve("docs"))) {
            return Stream.concat(top, docs)
                    .map(file -> root.relativize(file).toString())
                    .filter(path -> path.endsWith(".md"))
                    .sorted()
                    .map(Manual::page)
                    .toList();
        }
    }

    static List<Page> taskPages() throws IOException {
        return pages().stream()
                .filter(page -> page.path().startsWith("docs/tasks/"))
                .toList();
    }

    static Page page(String path) {
        try {
            return new Page(path, Files.readString(RealParts.repository().resolve(path)));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /**
     * Splits a script into commands, and those into unquoted words. It leaves out what only running the script could
     * give, the output of {@code $(...)}, and the variables that are set for a command.
     */
    private static List<List<String>> commandsIn(String script) {
        List<List<String>> commands = new ArrayList<>();
        List<String> words = new ArrayList<>();
        String joined = script.replace("\\\n", " ").replaceAll("\\$\\([^)]*\\)", "") + "\n";
        for (MatchResult match : SHELL_TOKEN.matcher(joined).results().toList()) {
            String token = match.group();
            if (token.matches("#.*|[|&;<>\n]")) {
                if (!words.isEmpty()) {
                    commands.add(List.copyOf(words));
                }
                words.clear();
            } else if (!words.isEmpty() || !token.matches("\\w+=.*")) {
                words.add(token.replaceAll("'([^']*)'|\"([^\"]*)\"", "$1$2"));
            }
        }
        return commands;
    }
}
