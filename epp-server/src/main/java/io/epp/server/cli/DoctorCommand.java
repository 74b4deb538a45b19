package io.epp.server.cli;

import io.epp.datastore.Clock;
import io.epp.server.admin.EndpointJson;
import io.epp.server.admin.FindingJson;
import io.epp.server.admin.InPool;
import io.epp.server.admin.Json;
import io.epp.server.checks.Check;
import io.epp.server.checks.Finding;
import io.epp.server.checks.Finding.Status;
import io.epp.server.checks.HealthChecks;
import io.epp.server.checks.PoolView;
import io.epp.server.checks.Preflight;
import io.epp.server.cli.support.FlagGroups;
import io.epp.server.pool.Inspection;
import io.epp.server.process.ListenSettings;
import io.epp.server.process.ServerSettings;
import io.epp.server.support.SetupException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

/** {@code epp doctor}. It only reads: it opens no port, joins no election and asks no engine to generate. */
@Command(name = "doctor", description = "Checks live pools, given the server's flags, and says how to fix what fails.")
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

    /** With {@code --json}, the components' names are the keys. The checks are those that concern all pools. */
    private record FleetReport(boolean passed, List<FindingJson> checks, List<InPool<DoctorReport>> pools) {}

    @Override
    public Integer call() throws SetupException, InterruptedException {
        ServerSettings settings = options.settings();
        try (var inspection = new Inspection(settings.pool())) {
            if (inspection.isOfFleet()) {
                return examineFleet(inspection, settings.listen());
            }
            PoolView view = inspection.onlyPool();
            DoctorReport report = reportOf(examine(view, Clock.SYSTEM.nanos()), view);
            return print(json ? Json.indented(report) : DoctorTable.of(report), report.passed());
        }
    }

    private int examineFleet(Inspection inspection, ListenSettings ports) throws SetupException, InterruptedException {
        DoctorReport common = reportOf(inspection.loadFleet(), null);
        List<Inspection.Inspected> found = inspection.pools(
                ports.sharedPort(),
                List.of(ports.healthPort(), ports.metricsPort(), Objects.requireNonNullElse(ports.httpPort(), 0)));
        List<InPool<DoctorReport>> pools = new ArrayList<>();
        long start = Clock.SYSTEM.nanos();
        for (Inspection.Inspected pool : found) {
            List<Finding> findings = new ArrayList<>(pool.faults());
            if (pool.view() != null) {
                findings.addAll(examine(pool.view(), start));
                findings.removeIf(finding -> finding.check() == Check.API || finding.check() == Check.RBAC);
            }
            pools.add(new InPool<>(pool.name(), reportOf(findings, pool.view())));
        }
        boolean passed =
                common.passed() && pools.stream().allMatch(pool -> pool.item().passed());
        return print(
                json
                        ? Json.indented(new FleetReport(passed, common.checks(), pools))
                        : DoctorTable.ofFleet(common, pools),
                passed);
    }

    private List<Finding> examine(PoolView view, long start) throws InterruptedException {
        List<Finding> findings = new ArrayList<>(settle(new Preflight(view), view, start));
        findings.addAll(HealthChecks.of(view));
        return findings;
    }

    private static DoctorReport reportOf(List<Finding> findings, @Nullable PoolView view) {
        boolean passed = findings.stream().noneMatch(finding -> finding.status() == Status.FAIL);
        return new DoctorReport(
                passed, FindingJson.listOf(findings), view == null ? List.of() : EndpointJson.listOf(view, null));
    }

    private int print(String report, boolean passed) {
        spec.commandLine().getOut().println(report);
        spec.commandLine().getOut().flush();
        return passed ? 0 : SetupException.RUN_FAILED;
    }

    /** Waits for the checks, and marks those that have no result by the deadline as failed. */
    private List<Finding> settle(Preflight preflight, PoolView view, long start) throws InterruptedException {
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
