package io.epp.server;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.testing.RealParts;
import japicmp.cmp.JApiCmpArchive;
import japicmp.cmp.JarArchiveComparator;
import japicmp.cmp.JarArchiveComparatorOptions;
import japicmp.config.Options;
import japicmp.model.JApiClass;
import japicmp.output.stdout.StdoutOutputGenerator;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.spi.ToolProvider;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipOutputStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The plugin API only grows. These tests compile the released API from git's history and hold today's against it. */
class ReleasedApiTest {
    private static final String RELEASE = "9a770bd";
    private static final String MANUAL = "docs/writing-plugins.md";
    private static final String CLASS_PATH = System.getProperty("java.class.path");
    private static final List<String> SOURCE_ROOTS =
            List.of("epp-scheduling/src/main/java", "epp-datastore/src/main/java", "epp-kvevents/src/main/java");

    @TempDir
    static Path folder;

    private static Path sources;
    private static Path classes;
    private static Path releasedApi;
    private static Path todaysApi;

    /** This runs before each test, so that a missing commit is reported as skipped tests, but it compiles only once. */
    @BeforeEach
    void compileTheRelease() throws Exception {
        if (todaysApi != null) {
            return;
        }
        sources = checkOutTheRelease();
        classes = folder.resolve("classes");
        String sourcePath = SOURCE_ROOTS.stream()
                .map(root -> sources.resolve(root).toString())
                .collect(Collectors.joining(File.pathSeparator));
        // The class path supplies the libraries. It has today's classes too, so javac must prefer the sources.
        List<String> arguments = new ArrayList<>(List.of(
                "-proc:none", "-encoding", "UTF-8", "-Xprefer:source", "-sourcepath", sourcePath, "-cp", CLASS_PATH));
        arguments.addAll(List.of("--release", "17", "-d", classes.toString()));
        for (String root : SOURCE_ROOTS) {
            apiFiles(sources.resolve(root))
                    .forEach(file ->
                            arguments.add(sources.resolve(root).resolve(file).toString()));
        }
        run("javac", arguments.toArray(String[]::new));
        try (var released = new URLClassLoader(new URL[] {classes.toUri().toURL()}, null)) {
            releasedApi = apiJar("released.jar", released);
        }
        todaysApi = apiJar("today.jar", getClass().getClassLoader());
    }

    @Test
    void todaysApiIsBinaryAndSourceCompatibleWithTheRelease() {
        assertThat(breakingChanges(releasedApi, todaysApi)).isEmpty();
    }

    /** Compared backwards, a method that was added after the release is one that was removed. */
    @Test
    void comparisonReportsARemovedMethod() {
        assertThat(breakingChanges(todaysApi, releasedApi)).containsPattern("REMOVED METHOD.* handling\\(\\)");
    }

    @Test
    void manualsPluginCompiledAgainstTheReleaseRoutesToday() throws Exception {
        String manual = Files.readString(sources.resolve(MANUAL));
        Path source = Files.writeString(
                folder.resolve("Headroom.java"), manual.split("```java\\R")[1].split("```")[0]);
        Path plugin = folder.resolve("plugin");
        run("javac", "-proc:none", "-cp", classes.toString(), "-d", plugin.toString(), source.toString());
        Path services = Files.createDirectories(plugin.resolve("META-INF/services"));
        Files.writeString(services.resolve("io.epp.scheduling.api.PluginProvider"), "example.Headroom");
        Path plugins = Files.createDirectory(folder.resolve("plugins"));
        run("jar", "--create", "--file", plugins.resolve("headroom.jar").toString(), "-C", plugin.toString(), ".");

        List<MockEngine> engines = TestPicker.engines(3);
        engines.get(0).metrics = MockEngine.page(7, "");
        engines.get(2).metrics = MockEngine.page(3, "");
        try (var picker =
                new TestPicker(engines, "--plugin-dir=" + plugins, TestPicker.config("{type: headroom-scorer}"))) {
            picker.awaitScrapes();

            // A scorer that fails to link is skipped, and the requests would then spread over all three ranks.
            for (int i = 0; i < 10; i++) {
                assertThat(picker.serve(GatewayStream.CHAT, GatewayStream.chat("a")))
                        .isOne();
            }
        }
    }

    /** Returns japicmp's report on each type that changed incompatibly. */
    private static String breakingChanges(Path before, Path after) {
        var settings = new JarArchiveComparatorOptions();
        settings.getClassPathEntries().addAll(List.of(CLASS_PATH.split(File.pathSeparator)));
        List<JApiClass> types = new JarArchiveComparator(settings)
                .compare(new JApiCmpArchive(before.toFile(), "before"), new JApiCmpArchive(after.toFile(), "after"));
        types.removeIf(type -> type.isBinaryCompatible() && type.isSourceCompatible());
        Options report = Options.newDefault();
        report.setOutputOnlyModifications(true);
        return types.isEmpty() ? "" : new StdoutOutputGenerator(report, types).generate();
    }

    private static Path checkOutTheRelease() throws Exception {
        RealParts.require(
                RealParts.findProgram("git").isPresent() && git(List.of("cat-file", "-e", RELEASE + "^{commit}")),
                "the plugin API is compared with commit " + RELEASE
                        + ", which needs git and a clone with full history");
        Path zip = folder.resolve("release.zip");
        List<String> archive = new ArrayList<>(List.of("archive", "--output=" + zip, RELEASE, MANUAL));
        archive.addAll(SOURCE_ROOTS);
        assertThat(git(archive)).as("git %s", archive).isTrue();
        Path target = folder.resolve("sources");
        try (var zipped = FileSystems.newFileSystem(zip);
                Stream<Path> files = Files.walk(zipped.getPath("/"))) {
            for (Path file : files.toList()) {
                Files.copy(file, Path.of(target.toString(), file.toString()));
            }
        }
        return target;
    }

    /** Packs what the loader has of the released API's classes. */
    private static Path apiJar(String name, ClassLoader loader) throws IOException {
        try (var jar = new ZipOutputStream(Files.newOutputStream(folder.resolve(name)))) {
            for (String file : apiFiles(classes)) {
                try (InputStream bytes = loader.getResourceAsStream(file)) {
                    if (bytes != null) {
                        jar.putNextEntry(new ZipEntry(file));
                        bytes.transferTo(jar);
                    }
                }
            }
        }
        return folder.resolve(name);
    }

    /** Lists the source or class files of API types, relative to the root. */
    private static List<String> apiFiles(Path root) throws IOException {
        try (Stream<Path> files = Files.walk(root)) {
            return files.filter(Files::isRegularFile)
                    .map(file -> root.relativize(file).toString().replace(File.separatorChar, '/'))
                    .filter(file ->
                            PluginApi.contains(file.replaceFirst("\\.\\w+$", "").replace('/', '.')))
                    .toList();
        }
    }

    private static boolean git(List<String> arguments) throws Exception {
        var git = new ProcessBuilder("git", "-C", RealParts.repository().toString()).redirectErrorStream(true);
        git.command().addAll(arguments);
        Process process = git.start();
        process.getInputStream().transferTo(System.err);
        return process.waitFor() == 0;
    }

    private static void run(String tool, String... arguments) {
        var said = new StringWriter();
        var out = new PrintWriter(said, true);
        int status = ToolProvider.findFirst(tool).orElseThrow().run(out, out, arguments);
        assertThat(status).as("%s said: %s", tool, said).isZero();
    }
}
