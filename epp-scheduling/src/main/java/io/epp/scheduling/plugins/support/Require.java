package io.epp.scheduling.plugins.support;

import java.math.BigDecimal;
import java.time.Duration;

/** Range checks for parameter records. */
public final class Require {
    private Require() {}

    public static void atLeast(String name, double value, double min) {
        if (value < min) {
            throw new IllegalArgumentException(name + " must be at least " + plain(min) + ", got " + plain(value));
        }
    }

    public static void between(String name, double value, double min, double max) {
        if (value < min || value > max) {
            throw new IllegalArgumentException(
                    name + " must be between " + plain(min) + " and " + plain(max) + ", got " + plain(value));
        }
    }

    public static void positive(String name, Duration value) {
        if (value.isZero()) {
            throw new IllegalArgumentException(name + " must be longer than 0");
        }
    }

    private static String plain(double number) {
        return BigDecimal.valueOf(number).stripTrailingZeros().toPlainString();
    }
}
