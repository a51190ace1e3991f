import type { SourceOrRepo } from '../repo/source.js'

type Several = Iterable<SourceOrRepo> | AsyncIterable<SourceOrRepo>

/** One source, or several. Each is done with before the next is asked for. */
export type Sources = SourceOrRepo | Several

export function eachOf(sources: Sources): Several {
  return Symbol.iterator in sources || Symbol.asyncIterator in sources ? sources : [sources]
}
