package io.epp.server;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.testing.RealParts;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/**
 * The image that this build made, unpacked by umoci.
 *
 * @param name its name and tag
 * @param config the {@code config} object of its OCI configuration, with the entrypoint, user and labels
 */
record Image(String name, Path root, JsonNode config) {
    static Image unpack(Path folder) throws Exception {
        String tarball = System.getProperty("epp.image", "");
        RealParts.require(Files.isRegularFile(Path.of(tarball)), "no image tarball was built; add -Pimage");
        Path layout = Files.createDirectory(folder.resolve("layout"));
        run("tar", "--extract", "--file", tarball, "--directory", layout.toString());
        JsonNode entry = read(layout.resolve("index.json")).at("/manifests/0");
        String name = entry.at("/annotations/org.opencontainers.image.ref.name").asString();
        Path bundle = folder.resolve("bundle");
        String umoci = RealParts.program("umoci").toString();
        run(umoci, "unpack", "--rootless", "--image", layout + ":" + name, bundle.toString());
        JsonNode manifest = blob(layout, entry);
        return new Image(
                name,
                bundle.resolve("rootfs"),
                blob(layout, manifest.get("config")).get("config"));
    }

    /** Gives a list of the config, such as {@code Env}. */
    List<String> list(String field) {
        return config.get(field).valueStream().map(JsonNode::asString).toList();
    }

    String label(String name) {
        return config.at("/Labels/org.opencontainers.image." + name).asString();
    }

    private static JsonNode blob(Path layout, JsonNode descriptor) {
        return read(
                layout.resolve("blobs/" + descriptor.get("digest").asString().replace(':', '/')));
    }

    private static JsonNode read(Path file) {
        return JsonMapper.shared().readTree(file);
    }

    private static void run(String... command) throws Exception {
        Process process = new ProcessBuilder(command).redirectErrorStream(true).start();
        String said = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
        assertThat(process.waitFor()).as("%s said: %s", command[0], said).isZero();
    }
}
