package io.epp.datastore.kubernetes;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import io.epp.datastore.kubernetes.TokenAuth.Verdict;
import io.epp.testing.ApiServer;
import io.epp.testing.Eventually;
import io.epp.testing.ManualClock;
import io.epp.testing.TcpProxy;
import java.time.Duration;
import org.junit.jupiter.api.Test;

class TokenAuthTest {
    private final ManualClock clock = new ManualClock();

    @Test
    void remembersAVerdictForItsPathAndKeepsAYesForAnHourOfOutage() throws Exception {
        ApiServer api = ApiServer.shared();
        String token = api.tokenOf(api.newNamespace(), "anyone");
        try (var proxy = new TcpProxy(api.port());
                var client = KubernetesClients.create(
                        api.kubeconfig(api.admin().getConfiguration().getAutoOAuthToken(), proxy.port()))) {
            var auth = new TokenAuth(client, clock);
            // Every user of a cluster may get /version.
            assertThat(auth.check(token, "/version")).isEqualTo(Verdict.ALLOWED);
            assertThat(auth.check(token, "/metrics")).isEqualTo(Verdict.FORBIDDEN);
            assertThat(auth.check(token + "x", "/version")).isEqualTo(Verdict.UNAUTHENTICATED);

            proxy.cut();
            assertThat(auth.check(token, "/metrics")).isEqualTo(Verdict.FORBIDDEN);
            clock.advance(Duration.ofMinutes(60));
            assertThatIOException().isThrownBy(() -> auth.check(token, "/metrics"));
            assertThat(auth.check(token, "/version")).isEqualTo(Verdict.ALLOWED);
            clock.advance(Duration.ofMinutes(1));
            assertThatIOException().isThrownBy(() -> auth.check(token, "/version"));
        }
    }

    @Test
    void revokedTokenStopsWorkingAfterAMinute() throws Exception {
        ApiServer api = ApiServer.shared();
        String namespace = api.newNamespace();
        String token = api.tokenOf(namespace, "leaving");
        var auth = new TokenAuth(api.admin(), clock);
        assertThat(auth.check(token, "/version")).isEqualTo(Verdict.ALLOWED);

        api.admin().serviceAccounts().inNamespace(namespace).withName("leaving").delete();

        assertThat(auth.check(token, "/version")).isEqualTo(Verdict.ALLOWED);
        // The API server has a short memory of its own.
        Eventually.eventually(() -> {
            clock.advance(Duration.ofMinutes(1));
            assertThat(auth.check(token, "/version")).isEqualTo(Verdict.UNAUTHENTICATED);
        });
    }

    @Test
    void pickerThatMayNotAskSaysSo() throws Exception {
        ApiServer api = ApiServer.shared();
        String token = api.tokenOf(api.newNamespace(), "nobody");
        try (var client = KubernetesClients.create(api.kubeconfig(token, api.port()))) {
            assertThatIOException()
                    .isThrownBy(() -> new TokenAuth(client, clock).check(token, "/metrics"))
                    .withMessageContaining("tokenreviews");
        }
    }
}
