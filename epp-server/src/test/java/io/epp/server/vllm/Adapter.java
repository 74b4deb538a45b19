package io.epp.server.vllm;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Random;
import tools.jackson.databind.node.ObjectNode;

/** Writes a LoRA adapter of random weights for the model's first two layers. */
final class Adapter {
    static final int RANK = 8;
    private static final int LAYERS = 2;
    private static final int HIDDEN_SIZE = 576;

    private Adapter() {}

    /** Returns the adapter's folder. The name seeds the weights, so every engine gets the same ones. */
    static Path write(String name) throws IOException {
        Path folder = Files.createDirectories(Results.folder().resolve(name));
        if (!Files.exists(folder.resolve("adapter_config.json"))) {
            Files.write(folder.resolve("adapter_model.safetensors"), safetensors(new Random(name.hashCode())));
            Files.writeString(
                    folder.resolve("adapter_config.json"),
                    Json.object("peft_type: 'LORA', r: %d, lora_alpha: 32, target_modules: ['o_proj']", RANK)
                            .toString());
        }
        return folder;
    }

    private static byte[] safetensors(Random random) {
        int tensorBytes = RANK * HIDDEN_SIZE * Float.BYTES;
        ObjectNode tensors = Json.object("");
        int size = 0;
        for (int layer = 0; layer < LAYERS; layer++) {
            for (String half : List.of("A", "B")) {
                List<Integer> shape = half.equals("A") ? List.of(RANK, HIDDEN_SIZE) : List.of(HIDDEN_SIZE, RANK);
                tensors.set(
                        "base_model.model.model.layers.%d.self_attn.o_proj.lora_%s.weight".formatted(layer, half),
                        Json.object(
                                "dtype: 'F32', shape: %s, data_offsets: [%d, %d]", shape, size, size + tensorBytes));
                size += tensorBytes;
            }
        }
        byte[] header = tensors.toString().getBytes(UTF_8);
        ByteBuffer file = ByteBuffer.allocate(Long.BYTES + header.length + size).order(ByteOrder.LITTLE_ENDIAN);
        file.putLong(header.length).put(header);
        while (file.hasRemaining()) {
            file.putFloat((float) (0.1 * random.nextGaussian()));
        }
        return file.array();
    }
}
