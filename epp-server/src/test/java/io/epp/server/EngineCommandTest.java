package io.epp.server;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.server.cli.EppCommand;
import java.io.PrintWriter;
import java.io.StringWriter;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class EngineCommandTest {
    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            --kv-events-topic=t                                   | need --kv-events-port or --kv-events-connect
            --kv-events-port=0 --kv-events-connect=127.0.0.1:5557 | not both
            --kv-events-connect=tcp://127.0.0.1                   | is not ip:port
            --kv-events-port=65535 --ranks=2                      | KV events port must be between 0 and 65534
            --cpu-tokens=-1                                       | cpuTokens must be at least 64
            --fault=slow                                          | the names are [none, server-error,
            --fault-duration=5s                                   | --fault-duration needs --fault
            """)
    void wrongUsageNamesTheCause(String flags, String message) {
        var err = new StringWriter();

        int status = EppCommand.commandLine()
                .setErr(new PrintWriter(err, true))
                .execute(("engine --port=0 " + flags).split(" "));

        assertThat(status).isEqualTo(2);
        assertThat(err.toString()).contains(message);
    }
}
