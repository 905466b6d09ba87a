"""Reading and writing file formats: tables, trees and word vectors. Nothing here depends on the task."""
