package io.epp.sim.calibration;

/** The engine could not be measured. The message names the cause. */
public final class CalibrationException extends Exception {
    private static final long serialVersionUID = 1;

    CalibrationException(String message) {
        super(message);
    }
}
