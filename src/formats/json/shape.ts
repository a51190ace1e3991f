import type { Fields } from '../../atproto/value/encode.js'
import type { Collector, Rules } from '../unsigned/collector.js'
import type { Place } from '../unsigned/sorter.js'

/** What the `reader.ts` of a kind of JSON exports as `shape`. */
export interface JsonShape extends Rules {
  /** The whole file is one object, where the others have any number of rows. */
  isDocument?: true
  recognises(value: Fields): boolean
  read(value: Fields, place: Place, collector: Collector): void
}

/** The part of a format's row that concerns JSON. */
export interface JsonFormat {
  /** For a kind of JSON, which is told from its first value. */
  json?: () => Promise<{ shape: JsonShape }>
  /** It is the name for a list of the rows of any other kind. */
  isList?: true
}
