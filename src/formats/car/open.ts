import { openSync } from 'node:fs'
import { readCar } from '../../atproto/car/reader.js'
import { type ByteSource, bytesOfFile } from '../../base/byte-source.js'
import { at } from '../../base/errors.js'
import { prepareThread } from '../../base/second-thread.js'
import { spoolStream } from '../../base/spool.js'
import type { ReadOptions } from '../snapshot.js'
import { CarSource } from './source.js'
import { MANY_BYTES } from './survey.js'

export async function openCarFile(name: string, path: string, options: ReadOptions): Promise<CarSource> {
  return openCar(name, await bytesOfFile(openSync(path, 'r'), name), options)
}

/** For a download or a pipe of any size. Close the result, which may hold a temporary file. */
export async function openCarStream(
  name: string,
  stream: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
  options: ReadOptions = {},
): Promise<CarSource> {
  return openCar(name, await spoolStream(stream, name), options)
}

/** Takes the bytes over, and closes them if they are refused. */
export async function openCar(name: string, file: ByteSource, options: ReadOptions = {}): Promise<CarSource> {
  // The thread starts while the blocks are indexed.
  if (!options.lazy && file.size >= MANY_BYTES && file.share()) prepareThread()
  try {
    return await CarSource.open(
      name,
      'car',
      at(name, () => readCar(file)),
      options,
    )
  } catch (error) {
    file.close()
    throw error
  }
}
