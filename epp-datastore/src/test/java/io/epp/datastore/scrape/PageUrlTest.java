package io.epp.datastore.scrape;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Address;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class PageUrlTest {
    private final PageUrl url = new PageUrl("http", new Address("::1", 80), "/metrics");

    @ParameterizedTest
    @CsvSource({
        "/metrics/, /metrics/",
        "stats?a=%20, /stats?a=%20",
        "http://[::1]/metrics/, /metrics/",
        "HTTP://[0:0:0:0:0:0:0:1]:80, /"
    })
    void sameOriginIsRecognisedInAnySpelling(String location, String target) {
        assertThat(url.redirect(location)).hasToString("http://[::1]:80" + target);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {"https://[::1]:80/", "http://[::1]:81/", "//127.0.0.1/", "http://localhost/", "a:b", "/a b"})
    void anyOtherLocationIsRefused(String location) {
        assertThat(url.redirect(location)).isNull();
    }
}
