package io.epp.server.cli;

import io.epp.datastore.Clock;
import io.epp.server.admin.EndpointJson;
import io.epp.server.admin.FindingJson;
import io.epp.server.admin.Json;
import io.epp.server.checks.Check;
import io.epp.server.checks.Finding;
import io.epp.server.checks.Finding.Status;
import io.epp.server.checks.HealthChecks;
import io.epp.server.checks.PoolView;
import io.epp.server.checks.Preflight;
import io.epp.server.cli.support.FlagGroups;
import io.epp.server.pool.Pool;
import io.epp.server.pool.PoolSettings;
import io.epp.server.support.Closer;
import io.epp.server.support.SetupException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

/** {@code epp doctor}. It only reads: it opens no port, joins no election and asks no engine to generate. */
@Command(name = "doctor", description = "Checks a live pool, given the server's flags, and says how to fix what fails.")
final class DoctorCommand implements Callable<Integer>, FlagGroups {
    private static final long POLL_MILLIS = 100;
    private static final Duration LONGEST_WAIT = Duration.ofSeconds(30);

    @Mixin
    final ServerOptions options = new ServerOptions();

    @Option(names = "--json", description = "Print JSON instead of tables.")
    private boolean json;

    @Option(
            names = "--listen",
            paramLabel = "DURATION",
            description = "How long to wait for a KV event from an idle engine. Default: 3s.")
    private Duration listen = Duration.ofSeconds(3);

    @Spec
    @SuppressWarnings("NullAway.Init")
    private CommandSpec spec;

    @Override
    public void addGroupsTo(CommandSpec command) {
        options.addGroupsTo(command);
    }

    @Override
    public Integer call() throws SetupException, InterruptedException {
        PoolSettings settings = options.settings().pool();
        try (var closer = new Closer()) {
            PoolView view = Pool.inspect(settings, closer);
            List<Finding> findings = new ArrayList<>(settle(new Preflight(view), view));
            findings.addAll(HealthChecks.of(view));
            boolean passed = findings.stream().noneMatch(finding -> finding.status() == Status.FAIL);
            var report = new DoctorReport(passed, FindingJson.listOf(findings), EndpointJson.listOf(view, null));
            spec.commandLine().getOut().println(json ? Json.indented(report) : DoctorTable.of(report));
            spec.commandLine().getOut().flush();
            return passed ? 0 : SetupException.RUN_FAILED;
        }
    }

    /** Waits for the checks, and marks those that have no result by the deadline as failed. */
    private List<Finding> settle(Preflight preflight, PoolView view) throws InterruptedException {
        long start = Clock.SYSTEM.nanos();
        while (true) {
            boolean awaitsModels =
                    view.datastore().snapshot().endpoints().stream().anyMatch(view.models()::isAwaited);
            List<Finding> findings = preflight.run();
            Duration waited = Duration.ofNanos(Clock.SYSTEM.nanos() - start);
            boolean pending = waited.compareTo(LONGEST_WAIT) < 0
                    && (awaitsModels || findings.stream().anyMatch(finding -> finding.status() == Status.PENDING));
            boolean listening = waited.compareTo(listen) < 0
                    && findings.stream()
                            .anyMatch(finding ->
                                    finding.check() == Check.KV_EVENTS && finding.status() == Status.UNKNOWN);
            if (!pending && !listening) {
                return findings.stream()
                        .map(found -> found.status() == Status.PENDING
                                ? new Finding(found.check(), Status.FAIL, found.endpoint(), found.detail(), found.fix())
                                : found)
                        .toList();
            }
            Thread.sleep(POLL_MILLIS);
        }
    }
}
