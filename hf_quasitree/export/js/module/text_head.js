// ---- The head for whole texts. Its calibration is built into its weights ----

/** @import { Arithmetic } from "./arithmetic.js" */
/** @import { ChainEncoder } from "./chain_encoder.js" */
/** @import { LinearPath, LinearRecord } from "./linear_path.js" */
/** @import { Weights } from "./weights.js" */
/** @import { WordRecord } from "./word_encoder.js" */
import { firstNumbers, indexOfLargest, TASKS } from "./tasks.js";

export class TextHead {
  /**
   * @param {Weights} weights
   * @param {Arithmetic} arithmetic
   * @param {LinearPath | undefined} linearPath
   */
  constructor(weights, arithmetic, linearPath) {
    const { task, labels, none_label: noneLabel, thresholds, centres } = weights.settings.text_head;
    this.arithmetic = arithmetic;
    this.linearPath = linearPath;
    this.task = new TASKS[task](labels, noneLabel);
    /** @type {number[] | null} As logits. */
    this.thresholds = thresholds;
    this.layer = arithmetic.layer(weights.layer("text_head"));
    this.logits = arithmetic.vector(this.layer.scales.length);
    if (centres) {
      // It gives the text's off-topic margin at each centre of the training texts.
      const layer = arithmetic.layer(weights.layer("margins"));
      const margins = arithmetic.vector(layer.scales.length);
      this.offTopic = { layer, margins, ofCentres: margins.subarray(0, centres) };
    }
  }

  /**
   * @param {WordRecord[]} records
   * @param {ChainEncoder} encoder It has just read them.
   * @param {number | null} readable A margin that is below 0 for a text in a script that the model lacks.
   */
  probabilities(records, encoder, readable) {
    const { arithmetic, task, offTopic } = this;
    arithmetic.apply(this.layer, encoder.features, this.logits);
    this.linearPath?.addLogits(/** @type {LinearRecord[]} */ (records.map((record) => record.linear)), this.logits);

    let logits = firstNumbers(this.logits, task.labels.length);
    if (this.thresholds) {
      logits = task.withThresholds(logits, this.thresholds);
    }
    if (offTopic) {
      arithmetic.apply(offTopic.layer, encoder.embedding, offTopic.margins);
      logits = task.withOffTopic(logits, offTopic.ofCentres[indexOfLargest(offTopic.ofCentres)]);
    }
    if (readable !== null) {
      logits = task.withOffTopic(logits, readable);
    }
    return task.probabilities(logits);
  }
}
