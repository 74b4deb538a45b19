package io.epp.datastore.support;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Text that was pasted from elsewhere, or cut short. */
class DamagedTextTest {
    @ParameterizedTest
    @ValueSource(
            ints = {0xA0, 0xAD, 0x200B, 0x200E, 0x202F, 0x2011, 0x2013, 0x201C, 0x2028, 0x3000, 0xFEFF, 0xFF1A, 0x430})
    void pastedCharacterIsNamedWhereverItLands(int character) {
        String text = "a: b\nlist:\n  - role: decode\n";
        for (int at = 1; at < text.length(); at++) {
            boolean isBesideLatin = Character.isLetter(text.charAt(at - 1)) || Character.isLetter(text.charAt(at));
            if (Character.isLetter(character) && !isBesideLatin) {
                continue;
            }
            String pasted = text.substring(0, at) + Character.toString(character) + text.substring(at);
            var findings = new Findings("f");

            Throwable refusal = catchThrowable(() -> YamlReader.read(pasted, findings));

            assertThat(refusal == null ? findings.warnings().toString() : refusal.getMessage())
                    .contains("U+%04X (%s)".formatted(character, Character.getName(character)));
        }
    }

    @Test
    void commentsOtherScriptsAndAByteOrderMarkPassInSilence() throws InvalidDocumentException {
        var findings = new Findings("f");

        YamlNode read = YamlReader.read("\uFEFF# “a” — b\nname: модель # it’s\nwait: 5μs\ncafé: 模型\n", findings);

        assertThat(read.field("name").asText()).isEqualTo("модель");
        assertThat(findings.warnings()).isEmpty();
    }

    @Test
    void cutIsRefusedExactlyWhenItFallsInsideALine() {
        String whole = "a: 8000\r\nb: 1\n";
        for (int length = 0; length <= whole.length(); length++) {
            String cut = whole.substring(0, length);
            boolean isInside = (length >= 1 && length < 7) || (length >= 10 && length < 13);

            Throwable refusal = catchThrowable(() -> Truncation.refuseIfCutInLine(Path.of("f"), whole, cut));

            assertThat(refusal != null).as(cut).isEqualTo(isInside);
        }
        assertThat(catchThrowable(() -> Truncation.refuseIfCutInLine(Path.of("f"), whole, "a: 80\n")))
                .isNull();
    }
}
