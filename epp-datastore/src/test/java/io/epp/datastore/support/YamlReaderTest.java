package io.epp.datastore.support;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.Chars;
import net.jqwik.api.constraints.StringLength;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class YamlReaderTest {
    private static YamlNode read(String text) throws InvalidDocumentException {
        return YamlReader.read(text, new Findings("file"));
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "a:\n  b: x/1\n",
                "\uFEFFa:\r\n  b: 'x/1'\r\n",
                "---\n# note\na: {b: \"x/1\"} # note\n---\n",
                "{\n\t\"a\": {\n\t\t\"b\":\t\"x\\/1\"\n\t}\n}",
                "base: &base {b: x/1, c: 2}\na:\n  <<: *base\n",
                "base: &base {b: other}\na:\n  b: x/1\n  <<: [*base]\n"
            })
    void readsFilesAsPeopleSaveThem(String text) throws Exception {
        YamlNode value = read(text).field("a").field("b");

        assertThat(value.asText()).isEqualTo("x/1");
        assertThat(value.path()).isEqualTo("a.b");
    }

    @Test
    void readsUtf16WithAByteOrderMark(@TempDir Path folder) throws Exception {
        Path file = Files.writeString(folder.resolve("f"), "\uFEFFa: é\r\n", StandardCharsets.UTF_16LE);

        assertThat(read(YamlReader.textOf(file)).field("a").asText()).isEqualTo("é");
    }

    @Test
    void namesBothLinesOfADuplicateKey() {
        assertThatThrownBy(() -> read("a: 1\nb: 2\na: 3\n"))
                .hasMessage("file, line 3: a: duplicate key; it is also on line 1");
    }

    @Test
    void namesTheLineOfASyntaxError() {
        assertThatThrownBy(() -> read("a: 1\nb: [2\nc: 3\n")).hasMessageStartingWith("file, line 3: not valid YAML");
    }

    @Test
    void refusesAliasBombsAndCycles() {
        var bomb = new StringBuilder("a0: &a0 [x, x]\n");
        for (int i = 1; i < 30; i++) {
            bomb.append("a%d: &a%d [*a%d, *a%d]\n".formatted(i, i, i - 1, i - 1));
        }

        assertThatThrownBy(() -> read(bomb.toString())).hasMessageContaining("aliases expand to more than");
        assertThatThrownBy(() -> read("a: &a [*a]")).hasMessageContaining("aliases expand to more than");
    }

    @Test
    void refusesASecondDocument() {
        assertThatThrownBy(() -> read("a: 1\n---\nb: 2\n")).hasMessageContaining("line 3: a second document");
    }

    @Property(seed = "3", tries = 3000)
    void anyTextGivesANodeOrAnErrorWithALine(
            @ForAll
                    @StringLength(max = 24)
                    @Chars({'a', ':', ' ', '\n', '-', '[', ']', '{', '}', '&', '*', '<', '"', '\\', '!', '\t', '?', 0})
                    String text) {
        try {
            assertThat(read(text).line()).isPositive();
        } catch (InvalidDocumentException e) {
            assertThat(e).hasMessageStartingWith("file, line ");
        }
    }
}
