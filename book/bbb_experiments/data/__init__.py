"""MNIST, Fashion-MNIST and four UCI tables: found in the user's folder or downloaded once, and checked by their content.

=======================  ==================================================================================
``BBB_DATA``             a folder that holds the files; it is only ever read
``BBB_CACHE``            where downloads go, in place of the user's cache folder
``BBB_OFFLINE``          ``1`` forbids downloads
``BBB_ALLOW_OTHER_DATA`` ``1`` accepts well-formed files whose content is not the published data set's
=======================  ==================================================================================

torch and pandas are imported only when a data set is loaded.
"""

from .catalogue import CHECKSUMS, UCI_TABLES, name_if_other
from .digits import Digits, load_fashion_mnist, load_images, load_mnist
from .files import DataError
from .mushroom import Mushrooms, load_mushroom
from .places import locate
from .uci import load_table
