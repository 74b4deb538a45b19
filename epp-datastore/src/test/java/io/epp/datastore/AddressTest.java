package io.epp.datastore;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import java.net.InetAddress;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import net.jqwik.api.constraints.Size;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class AddressTest {
    @ParameterizedTest
    @CsvSource({
        "127.0.0.1:80,127.0.0.1:80",
        "[::1]:80,[::1]:80",
        "[0:0:0:0:0:0:0:1]:80,[::1]:80",
        "[FD00::00A]:1,[fd00::a]:1"
    })
    void hasOneSpelling(String written, String canonical) {
        assertThat(Address.parse(written)).hasToString(canonical);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "",
                "80",
                "127.0.0.1",
                "127.0.0.1:",
                "127.0.0.1:0",
                "127.0.0.1:65536",
                "::1:80",
                "pod:80",
                "[::1]"
            })
    void refusesWhatIsNotAnIpAndAPort(String written) {
        assertThatIllegalArgumentException().isThrownBy(() -> Address.parse(written));
    }

    @Property(seed = "1", tries = 300)
    void readsWhatItWrites(@ForAll @Size(16) byte[] ip, @ForAll @IntRange(min = 1, max = 65535) int port)
            throws Exception {
        var address = new Address(InetAddress.getByAddress(ip).getHostAddress(), port);

        assertThat(Address.parse(address.toString())).isEqualTo(address);
    }
}
