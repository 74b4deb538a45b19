package io.epp.server;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static com.tngtech.archunit.library.Architectures.layeredArchitecture;
import static com.tngtech.archunit.library.dependencies.SlicesRuleDefinition.slices;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import io.epp.datastore.Clock;
import org.jspecify.annotations.NullMarked;
import org.junit.jupiter.api.Test;

class ArchitectureTest {
    private static final JavaClasses PRODUCT = new ClassFileImporter()
            .withImportOption(new ImportOption.DoNotIncludeTests())
            .withImportOption(location -> !location.contains("io/epp/testing"))
            .importPackages("io.epp");

    @Test
    void modulesDependOnlyDownwards() {
        layeredArchitecture()
                .consideringOnlyDependenciesInLayers()
                .layer("datastore")
                .definedBy("io.epp.datastore..")
                .layer("kvevents")
                .definedBy("io.epp.kvevents..")
                .layer("scheduling")
                .definedBy("io.epp.scheduling..")
                .layer("sim")
                .definedBy("io.epp.sim..")
                .layer("server")
                .definedBy("io.epp.server..")
                .whereLayer("datastore")
                .mayNotAccessAnyLayer()
                .whereLayer("kvevents")
                .mayOnlyAccessLayers("datastore")
                .whereLayer("scheduling")
                .mayOnlyAccessLayers("datastore", "kvevents")
                .whereLayer("server")
                .mayNotBeAccessedByAnyLayer()
                .check(PRODUCT);
    }

    @Test
    void schedulingAndTheRequestPathKnowNoTransport() {
        noClasses()
                .that()
                .resideInAnyPackage("io.epp.scheduling..", "io.epp.server.request..", "io.epp.server.body..")
                // It uses Netty as a gzip library, and opens no connection.
                .and()
                .haveNameNotMatching(".*\\.GzipDecoder(\\$.*)?")
                .should()
                .dependOnClassesThat()
                .resideInAnyPackage(
                        "io.netty..",
                        "io.grpc..",
                        "io.envoyproxy..",
                        "io.fabric8..",
                        "io.epp.datastore.kubernetes..",
                        "io.epp.datastore.net..")
                .check(PRODUCT);
    }

    @Test
    void schedulingTakesTimeFromItsCaller() {
        noClasses()
                .that()
                .resideInAnyPackage("io.epp.scheduling..", "io.epp.kvevents..")
                .should()
                .callMethod(System.class, "nanoTime")
                .orShould()
                .callMethod(System.class, "currentTimeMillis")
                .orShould()
                .accessField(Clock.class, "SYSTEM")
                .check(PRODUCT);
    }

    /** These methods compile their pattern on each call, and this code runs under the scheduler's lock. */
    @Test
    void schedulingCompilesNoRegexForARequest() {
        noClasses()
                .that()
                .resideInAPackage("io.epp.scheduling..")
                .and()
                .resideOutsideOfPackage("io.epp.scheduling.config..")
                .should()
                .callMethod(String.class, "matches", String.class)
                .orShould()
                .callMethod(String.class, "replaceAll", String.class, String.class)
                .orShould()
                .callMethod(String.class, "replaceFirst", String.class, String.class)
                .check(PRODUCT);
    }

    @Test
    void packagesHaveNoCycles() {
        slices().matching("io.epp.(**)").should().beFreeOfCycles().check(PRODUCT);
    }

    @Test
    void onlyTheCommandLineKnowsPicocliAndTheSimulator() {
        noClasses()
                .that()
                .resideOutsideOfPackage("io.epp.server.cli..")
                .should()
                .dependOnClassesThat()
                .resideInAPackage("picocli..")
                .check(PRODUCT);
        noClasses()
                .that()
                .resideOutsideOfPackages("io.epp.server.cli.sim", "io.epp.sim..")
                .should()
                .dependOnClassesThat()
                .resideInAPackage("io.epp.sim..")
                .check(PRODUCT);
    }

    @Test
    void everyPackageIsNullMarked() {
        PRODUCT.stream()
                .map(type -> type.getPackage())
                .distinct()
                .forEach(pkg -> assertThat(pkg.isAnnotatedWith(NullMarked.class))
                        .as(pkg.getName())
                        .isTrue());
    }
}
