package io.epp.server;

import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.testing.ApiServer;
import io.grpc.ConnectivityState;
import org.junit.jupiter.api.Test;

class StandbyTest {
    @Test
    void gatewayIsAskedToReconnectAndItsOpenRequestGoesOn() throws Exception {
        ApiServer api = ApiServer.shared();
        try (var picker = new TestPicker(
                0,
                "--kubeconfig=" + api.adminKubeconfig(),
                "--pool-namespace=" + api.newNamespace(),
                "--endpoint-selector=app=a",
                "--endpoint-target-ports=1",
                "--metrics-endpoint-auth=false",
                "--ha-enable-leader-election",
                "--ha-lease-name=short",
                "--ha-lease-duration=1s",
                "--ha-renew-deadline=900ms",
                "--ha-retry-period=200ms")) {
            GatewayStream open = picker.open().headers(GatewayStream.CHAT);
            eventually(() -> assertThat(picker.channel.getState(false)).isEqualTo(ConnectivityState.READY));

            eventually(() -> assertThat(picker.channel.getState(false)).isEqualTo(ConnectivityState.IDLE));

            assertThat(open.body(GatewayStream.chat("a"), true)
                            .refusal()
                            .getStatus()
                            .getCodeValue())
                    .as("the answer of a pool without pods")
                    .isEqualTo(503);
        }
    }
}
