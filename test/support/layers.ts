import { layerOf } from '../../src/atproto/mst/node.js'
import { NOTE } from './cars.js'

/** Keys in order, one on each of these layers of the tree. */
export function keysOnLayers(layers) {
  return layers.map((layer, place) => {
    for (let number = 0; ; number++) {
      const key = `${NOTE}/${'abcdefghij'[place]}${number}`
      if (layerOf(key) === layer) return key
    }
  })
}
